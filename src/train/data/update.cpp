#include "train/data/update.hpp"

#include "core/linalg.hpp"
#include "model/terms/glm.hpp"
#include "model/terms/whitening.hpp"
#include "posterior/sparse_cholesky.hpp"

namespace lgm {
namespace {

/// The same rows as the earlier run would have read them.
Columns in_earlier_columns(const Columns& rows, const Schema& schema, const Schema& earlier) {
  Columns out{rows.rows};
  for (const Column& column : earlier.columns) {
    const std::optional<Index> found = schema.find(column.name, column.is_computed());
    std::vector<double>& values = out.dense.emplace_back(found ? rows.dense[*found] : std::vector<double>(rows.rows));
    if (!found || column.role != Role::feature) continue;
    const Column& now = schema.columns[*found];

    for (double& value : values) {
      if (column.has_levels()) {
        const std::int32_t place = column.levels.place_of(now.levels[static_cast<Index>(value)]);
        value = place == NameIndex::kAbsent ? static_cast<double>(column.levels.size()) : place;
      } else {
        value = (now.centre + now.scale * value - column.centre) / column.scale;
      }
    }
  }
  return out;
}

/// Gives a term's new weights their prior mean given the others, which continues a chain or a field. NaN marks them.
void continue_by_prior(const Prior& prior, ConstSpan theta, Eigen::Ref<Vector> weights) {
  std::vector<Index> unknown;
  std::vector<Index> places(weights.size(), -1);
  for (Index j = 0; j < weights.size(); ++j) {
    if (!std::isnan(weights[j])) continue;
    places[j] = std::ssize(unknown);
    weights[unknown.emplace_back(j)] = 0;
  }
  if (unknown.empty() || std::ssize(unknown) == weights.size() || prior.copies > 1 || prior.is_implicit()) return;
  const Vector scales = prior.scales(theta).of_penalties;
  std::vector<PenaltyEntry> among;
  Matrix pull = Matrix::Zero(1, std::ssize(unknown));
  for (const PenaltyEntry& entry : prior.penalties()) {
    const auto [row, column] = std::pair(places[entry.row], places[entry.column]);
    if (row >= 0 && column >= 0) {
      among.push_back(PenaltyEntry::at(row, column, entry.penalty, entry.value));
    } else if (row >= 0 || column >= 0) {
      pull(0, std::max(row, column)) -=
          scales[entry.penalty] * entry.value * weights[row >= 0 ? entry.column : entry.row];
    }
  }
  SparseCholesky factor(pattern_of(among, std::ssize(unknown)));
  if (factor.factorize(values_on(factor.pattern(), among, scales))) weights(unknown) = factor.solve(pull).transpose();
}

class EarlierFit {
 public:
  EarlierFit(const StoredModel& earlier, const StoredModel& fresh)
      : earlier_(earlier),
        fresh_(fresh),
        old_model_(earlier.spec, earlier.schema, earlier.structure),
        model_(fresh.spec, fresh.schema, fresh.structure),
        before_(as_glm(old_model_)->predictor()),
        after_(as_glm(model_)->predictor()),
        old_point_(old_model_.latent_point(earlier.point)),
        old_weights_(before_.with_prior_mean(as_glm(old_model_)->deviations(old_point_))),
        ratio_(earlier.schema.target().scale / fresh.schema.target().scale) {}

  [[nodiscard]] Point start(const Columns& sample) const {
    Point point = fresh_.point;
    point.theta = theta();
    const Vector of_terms = model_.latent_point(point).theta;
    Vector weights = by_labels(of_terms);
    for (Index k = 0; !fresh_.schema.numbered.is_sparse && k < after_.functions(); ++k)
      project(sample, of_terms, k, weights);
    weights -= after_.with_prior_mean(Vector::Zero(weights.size()));
    point.mean = as_glm(model_)->is_sparse() ? weights : Vector(Whitening::of(after_, of_terms).whitened(weights));
    return point;
  }

 private:
  /// The weights of a larger term are found by their labels alone.
  static constexpr Index kMostProjected = 400;

  [[nodiscard]] const PlacedTerm* counterpart(const PlacedTerm& term) const {
    const auto found = std::ranges::find_if(
        before_.terms(), [&](const PlacedTerm& old) { return old.prefix == term.prefix && old.label == term.label; });
    return found == before_.terms().end() ? nullptr : &*found;
  }
  /// What turns a latent function of the earlier run into one of this run, but for a constant.
  [[nodiscard]] double unit(Index function) const { return function == 0 ? ratio_ : 1; }
  [[nodiscard]] static bool is_projected(const PlacedTerm& term) {
    return term.kind != Term::Kind::random && term.weights.size <= kMostProjected;
  }

  [[nodiscard]] Vector theta() const {
    // At a boundary the gradient vanishes, so an entry that began there could not tell that the new rows want it.
    constexpr double kBelowDefault = 3;
    const Index parameters = model_.observation_size();
    const Vector& drift = as_glm(old_model_)->uncertainty().theta_drift;
    const auto has_drifted = [&](Index k) { return k < drift.size() && drift[k] != 0; };
    const Vector& start = fresh_.point.theta;
    const ParameterBounds bounds = model_.bounds(start, Objective::elbo);
    Vector theta = start;
    // A class that had no row left no gap between its thresholds.
    const bool has_same_parameters = parameters == old_model_.observation_size() &&
                                     earlier_.schema.target().unused_levels == fresh_.schema.target().unused_levels;
    for (Index k = 0; k < parameters && has_same_parameters; ++k) {
      if (bounds.scale[k] == 0 || !has_drifted(k)) theta[k] = earlier_.point.theta[k];
    }
    if (has_learned_noise(fresh_.spec) && !has_drifted(0)) theta[0] += 2 * std::log(ratio_);
    for (const PlacedTerm& term : after_.terms()) {
      const PlacedTerm* old = counterpart(term);
      for (Index j = 0; old != nullptr && old->theta.size == term.theta.size && j < term.theta.size; ++j) {
        const Index from = old_model_.observation_size() + old->theta.first + j;
        const Index to = parameters + term.theta.first + j;
        const bool is_log_sd = j < term.prior.log_units.size() && !std::isnan(term.prior.log_units[j]);
        double value = earlier_.point.theta[from] + (is_log_sd ? std::log(unit(term.function)) : 0);
        if (has_drifted(from)) value = is_log_sd && drift[from] < 0 ? start[to] - kBelowDefault : start[to];
        if (bounds.scale[to] != 0) theta[to] = std::clamp(value, bounds.lower[to], bounds.upper[to]);
      }
    }
    return theta;
  }

  /// A level, a time or a node that both runs have keeps its weights.
  [[nodiscard]] Vector by_labels(const Vector& theta) const {
    Vector weights = Vector::Zero(after_.size());
    for (const PlacedTerm& term : after_.terms()) {
      const PlacedTerm* old = counterpart(term);
      if (old == nullptr || (is_projected(term) && !fresh_.schema.numbered.is_sparse)) continue;
      const Index block = term.to_units.rows();
      if (old->to_units.rows() != block) continue;
      const LevelNames known = old->labels().levels;
      auto own = weights.segment(term.weights.first, term.weights.size);
      own.setConstant(kNaN);
      for (Index level = 0; const std::string& label : term.labels().levels) {
        if (const std::int32_t place = label.empty() ? NameIndex::kAbsent : known.place_of(label);
            place != NameIndex::kAbsent)
          own.segment(level * block, block) =
              unit(term.function) * old_weights_.segment(old->weights.first + place * block, block);
        ++level;
      }
      continue_by_prior(term.prior, term.theta.of(entries(theta)), own);
    }
    return weights;
  }

  /// Centres, references and knots have moved, so the small terms of one function take the least squares fit to what
  /// the others leave of the earlier function.
  void project(const Columns& sample, const Vector& theta, Index function, Vector& weights) const {
    std::vector<Index> chosen;
    for (const PlacedTerm& term : after_.terms()) {
      for (Index j = 0; term.function == function && is_projected(term) && j < term.weights.size; ++j)
        chosen.push_back(term.weights.first + j);
    }
    if (chosen.empty() || function >= before_.functions()) return;
    Design design;
    const Columns old_rows = in_earlier_columns(sample, fresh_.schema, earlier_.schema);
    before_.design(Rows(old_rows), entries(old_point_.theta), {.function = function}, design);
    Vector left = unit(function) * design.times_vector(old_weights_);
    if (const Column& target = fresh_.schema.target(); function == 0)
      left.array() += (earlier_.schema.target().centre - target.centre) / target.scale;
    after_.design(Rows(sample), entries(theta), {.function = function}, design);
    left -= design.times_vector(weights);

    Matrix columns = Matrix::Zero(std::ssize(chosen), sample.rows);
    for (Index i = 0; i < sample.rows; ++i) {
      for (const double* value = design.values_of(i); const Index weight : design.weights_of(i)) {
        const auto place = std::ranges::lower_bound(chosen, weight);
        if (place != chosen.end() && *place == weight) columns(place - chosen.begin(), i) += *value;
        ++value;
      }
    }
    // The ridge keeps a weight near zero if the sample says little of it.
    constexpr double kRidge = 1e-3;
    Matrix gram = outer_square(columns);
    gram.diagonal().array() += kRidge;
    if (const std::optional<Matrix> lower = cholesky(std::move(gram)); lower && left.allFinite())
      weights(chosen) = solve_from_cholesky(*lower, Vector(columns * left));
  }

  const StoredModel& earlier_;
  const StoredModel& fresh_;
  Model old_model_;
  Model model_;
  const LinearPredictor& before_;
  const LinearPredictor& after_;
  Point old_point_;
  Vector old_weights_;
  double ratio_;  ///< The earlier scale of the target, in units of the present one.
};

}  // namespace

void keep_columns_of(const Schema& earlier, Schema& chosen) {
  const bool are_numbered = chosen.numbered.end > 0;
  std::erase_if(chosen.columns, [&](const Column& column) {
    return !are_numbered && column.role == Role::feature && !column.is_computed() && !earlier.find(column.name);
  });
  for (const Column& old : earlier.columns) {
    if (old.is_computed() || old.role != Role::feature) continue;
    if (!chosen.find(old.name) && !are_numbered) chosen.columns.push_back({old.name});
    const std::optional<Index> found = chosen.find(old.name);
    if (!found || chosen.columns[*found].domain == old.domain) continue;
    Column& column = chosen.columns[*found];
    std::tie(column.domain, column.required_by, column.is_text) = std::tie(old.domain, old.required_by, old.is_text);
  }
}

bool codes_alike(const Schema& one, const Schema& other) {
  return std::ranges::equal(one.columns, other.columns, [](const Column& a, const Column& b) {
    return a.name == b.name && a.levels.all() == b.levels.all() && a.edges.all() == b.edges.all() &&
           (a.role == Role::target || (a.centre == b.centre && a.scale == b.scale));
  });
}

void reopen_default_prior(const Spec& earlier, Spec& spec) {
  GlmSpec& glm = spec.glm;
  if (!earlier.glm.picks_prior || glm.learn_prior_sd != earlier.glm.learn_prior_sd) return;
  std::tie(glm.picks_prior, glm.picks_intercept) = std::tie(earlier.glm.picks_prior, earlier.glm.picks_intercept);
  glm.learn_prior_sd = glm.has_wide_prior = glm.has_wide_intercept = glm.wants_jeffreys_prior = false;
}

Point updated_start(const StoredModel& earlier, const StoredModel& fresh, const Columns& sample) {
  return EarlierFit(earlier, fresh).start(sample);
}

}  // namespace lgm
