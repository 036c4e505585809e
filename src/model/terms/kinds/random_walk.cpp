// rw(t, order = 1 or 2): a random walk at any times. Across a gap d the level, or at order 2 the slope, changes with
// the variance sd^2 d (Lindgren and Rue 2008). Theta starts with that log sd.
//
// That leaves the level free, and at order 2 the slope. A single walk is centred, and its line is a fixed effect. Walks
// of groups, and those in products, start from a normal level and slope, whose log sds follow in theta.
#include "core/error.hpp"
#include "data/formula_columns.hpp"
#include "model/terms/chains.hpp"
#include "model/terms/zero_sums.hpp"

namespace lgm {
namespace {

class RandomWalk {
 public:
  explicit RandomWalk(const TermSource& source)
      : chains(std::make_shared<const Chains>(source)),
        order(source.call.order),
        is_centred(source.structure.has("stiffness")) {
    // Each weight has one square, of itself less its mean given those before it, so the determinant is their product.
    each_square({0, size},
                [&, latest = kNaN, its_log = kNaN](Index part, double variance, const Combination& of) mutable {
                  const double precision = square(of[0].second) / variance;
                  if (std::exchange(latest, precision) != precision) its_log = std::log(precision);
                  ranks[part] += 1;
                  log_determinant += its_log;
                });
    if (is_centred) add_constraints(source.structure.number("stiffness"));
  }

  [[nodiscard]] std::vector<PenaltyEntry> penalties_in(Part rows) const {
    std::vector<PenaltyEntry> all;
    each_square({rows.first, rows.size + order},
                [&](Index part, double variance, const Combination& of) { add_square(all, part, 1 / variance, of); });
    all.insert(all.end(), of_constraints_.begin(), of_constraints_.end());
    std::erase_if(all, [&](const PenaltyEntry& each) { return !rows.has(each.row); });
    return all;
  }

  [[nodiscard]] Chains::Law::Mean mean(ConstSpan /*theta*/, const Chains::Place& at) const {
    const auto [first, second] = line_through(at);
    if (first < 0 || second < 0) return {{{std::max(first, second), 1}, {-1, 0}}};
    const double share = (at.position - chains->position(first)) / gap_before(second);
    return {{{first, 1 - share}, {second, share}}};
  }

  [[nodiscard]] double covariance(ConstSpan theta, const Chains::Place& at, double later) const {
    const double variance = std::exp(2 * theta[0]);
    if (at.before >= 0 && at.after >= 0) {
      const double x = at.position - chains->position(at.before);
      const double y = later - chains->position(at.before);
      const double d = gap_before(at.after);
      return variance * x * (d - y) / d * (order == 1 ? 1 : (2 * d * y - x * x - y * y) / 6);
    }
    // A new group starts at the first time of all.
    const Index end = std::max(at.before, at.after);
    const double x = at.position - (end < 0 ? 0 : chains->position(end));
    const double y = later - (end < 0 ? 0 : chains->position(end));
    const double near = x * y > 0 ? std::min(std::abs(x), std::abs(y)) : 0;
    const double of_start = end < 0 && !is_centred ? std::exp(2 * theta[1]) : 0;
    if (order == 1) return of_start + variance * near;
    // The slope across the last gap is the walk's at its middle.
    const auto [first, second] = line_through(at);
    const double of_slope =
        first >= 0 && second >= 0 ? variance * gap_before(second) / 2 : (is_centred ? 0 : std::exp(2 * theta[2]));
    return of_start + of_slope * x * y + variance * square(near) * (3 * std::max(std::abs(x), std::abs(y)) - near) / 6;
  }

  std::shared_ptr<const Chains> chains;
  Index order;
  bool is_centred;
  Index size = chains->size();
  Vector ranks = Vector::Zero(is_centred ? 1 : 1 + order);
  double log_determinant = 0;

 private:
  using Combination = std::vector<std::pair<Index, double>>;

  std::vector<PenaltyEntry> of_constraints_;

  [[nodiscard]] double gap_before(Index weight) const {
    return chains->position(weight) - chains->position(weight - 1);
  }

  /// The weights whose line gives the mean. At order 2, the last two of a chain go on beyond it.
  [[nodiscard]] std::pair<Index, Index> line_through(const Chains::Place& at) const {
    if (order == 1 || at.group < 0 || chains->starts[at.group + 1] - chains->starts[at.group] < 2)
      return {at.before, at.after};
    const Index first = at.before < 0 ? at.after : (at.after < 0 ? at.before - 1 : at.before);
    return {first, first + 1};
  }

  /// Calls visit(penalty, variance, combination) for the square of each of these weights.
  template <class Visit>
  void each_square(Part weights, Visit visit) const {
    Combination combination;
    const auto add = [&](Index part, double variance, std::initializer_list<std::pair<Index, double>> of) {
      visit(part, variance, combination = of);
    };
    auto next = std::ranges::upper_bound(chains->starts, weights.first);
    for (Index j = weights.first; j < std::min(weights.end(), chains->size()); ++j) {
      while (*next <= j) ++next;
      const Index first = *(next - 1);
      if (j - first >= order && order == 1) {
        add(0, gap_before(j), {{j, 1}, {j - 1, -1}});
      } else if (j - first >= order) {
        const auto [a, b] = std::pair(gap_before(j - 1), gap_before(j));
        add(0, (a + b) / 2, {{j, 1 / b}, {j - 1, -1 / a - 1 / b}, {j - 2, 1 / a}});
      } else if (!is_centred) {
        j == first ? add(1, 1, {{j, 1}}) : add(2, square(gap_before(j)), {{j, 1}, {j - 1, -1}});
      }
    }
  }

  /// For the unit vectors U of the sums, and the lines N through the first weights, the determinant gains (det U'N)^2.
  void add_constraints(double stiffness) {
    const Index count = chains->size();
    std::vector<ZeroSums::Edge> edges;
    for (Index j = 1; j < count; ++j) edges.push_back({j - 1, j});
    Vector line = Vector::NullaryExpr(count, [&](Index j) { return chains->position(j); });
    line.array() -= line.mean();
    for (Index k = 0; k < order; ++k) {
      const ZeroSums sums(0, k == 0 ? Vector::Ones(count) : line, edges, size, true);
      sums.add_to(of_constraints_, 1, stiffness);
      size += sums.helpers;
      log_determinant += static_cast<double>(sums.helpers + 1) * std::log(stiffness) +
                         std::log(k == 0 ? static_cast<double>(count) : line.squaredNorm() / square(gap_before(1)));
    }
  }
};

/// The constant, unless the intercept has it, and at order 2 the line.
NamedColumns walk_free_columns(const TermSource& source) {
  const TermCall& call = source.call;
  const Index first = call.by || !source.spec.intercept ? 0 : 1;
  const Index count = call.order - first;
  const auto times = source.structure.vector("times");
  const auto fill = [=, column = column_of(source.schema, call.inputs[0]), middle = times.mean(),
                     span = times.maxCoeff() - times.minCoeff()](const Rows& rows, const BasisState& /*state*/,
                                                                 EntriesRef out) {
    for (Index i = 0; i < rows.count(); ++i) {
      for (Index k = 0; k < count; ++k)
        out.values(i, k) = first + k == 0 ? 1 : 2 * (rows.column(column)[i] - middle) / span;
    }
  };
  const auto names = [count, label = call.label] {
    Strings all;
    for (Index k = 1; k <= count; ++k) all.push_back(fmt::format("{}.free{}", label, k));
    return all;
  };
  return {call.label, {count, count, true, fill}, names, NamedColumns::unscaled(count)};
}

Term make_random_walk(const TermSource& source) {
  const auto walk = std::make_shared<const RandomWalk>(source);
  const std::string& label = source.call.label;
  Prior prior = Prior::of_parts(walk->size, std::bind_front(&RandomWalk::penalties_in, walk, Part{0, walk->size}),
                                walk->ranks, walk->log_determinant);
  if (!walk->is_centred) prior.penalties_in = std::bind_front(&RandomWalk::penalties_in, walk);
  // Over n gaps a walk moves by about sd n^(order - 1/2).
  const double log_steps =
      std::log(static_cast<double>(walk->chains->size()) / static_cast<double>(walk->chains->starts.size() - 1) + 1);
  const double growth = static_cast<double>(walk->order) - 0.5;
  prior.add_log_sds(1, source.log_unit);
  prior.start[0] -= growth * std::max(log_steps - 3, 0.0);
  prior.bounds.lower[0] = source.log_unit - growth * log_steps + std::log(1e-3);
  if (!walk->is_centred) prior.add_log_sds(1, source.log_unit);
  if (!walk->is_centred && walk->order == 2) prior.add_log_sds(1, source.log_unit - log_steps);
  prior.components = [label](ConstSpan theta, double unit) {
    constexpr std::array kNames{"sd", "start_sd", "start_slope_sd"};
    std::vector<Component> all;
    for (const double log_sd : theta)
      all.push_back({fmt::format("{}[{}]", kNames.at(all.size()), label), unit * std::exp(log_sd)});
    return all;
  };
  Term term = Chains::term(walk->chains, std::move(prior),
                           {std::bind_front(&RandomWalk::mean, walk), std::bind_front(&RandomWalk::covariance, walk)});
  term.describe = [walk](ConstSpan /*theta*/) {
    return fmt::format("{}, and its sd is that of the change in {} across their median gap of {}",
                       walk->chains->describe_size(), walk->order == 1 ? "level" : "slope",
                       walk->chains->describe_gap());
  };
  if (!source.call.grouping.empty()) return term;
  // A walk without groups is a trend, like a smooth, and is no group that could be new or left out.
  term.kind = Term::Kind::smooth;
  term.basis.fill = [fill = term.basis.fill](const Rows& rows, const BasisState& state, EntriesRef out) {
    fill(rows, {state.theta}, std::move(out));
  };
  term.unseen = [unseen = term.unseen](const Rows& rows, const BasisState& state) {
    return unseen(rows, {state.theta});
  };
  if (!walk->is_centred) return term;
  if (NamedColumns free = walk_free_columns(source); free.basis.size > 0) term.free_part = std::move(free);
  return term;
}

Record survey_random_walk(const TermSource& source, const Survey& survey, const Observation& /*observation*/) {
  // A second difference across a much shorter gap than the others would swamp them in rounding.
  Record structure = Chains::survey(source, survey, source.call.order == 1 ? 1e-4 : 0.05);
  if (!source.is_plain || !source.call.grouping.empty()) return structure;
  const auto count = static_cast<double>(structure.vector("times").size());
  if (count <= static_cast<double>(source.call.order))
    refuse_option("formula", "has {}, which needs three times.", source.call.label);
  // Any stiffness gives the same fit, but its inverse adds to the variance of the intercept.
  return structure.set(
      "stiffness", std::min(1e5 * static_cast<double>(survey.rows()) / count, 1e8) * std::exp(-2 * source.log_unit));
}

}  // namespace

TermDefinition random_walk_definition() { return {survey_random_walk, make_random_walk}; }

}  // namespace lgm
