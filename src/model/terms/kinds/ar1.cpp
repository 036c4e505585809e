// ar1(t | g): each group has a stationary first-order autoregression over the whole numbers t, from its first to its
// last. Theta is the log of the marginal sd, and the atanh of the correlation rho between neighbouring steps.
//
//   Q = (I + rho^2 diag(neighbours - 1) - rho adjacency) / (sd^2 (1 - rho^2))
#include "core/error.hpp"
#include "data/formula_columns.hpp"
#include "data/text/dates.hpp"
#include "model/terms/grouping.hpp"
#include "model/terms/term.hpp"

namespace lgm {
namespace {

void require_whole_step(const std::string& label, double time) {
  if (time != std::floor(time) || std::abs(time) > 0x1p52)
    refuse_option("formula", "has {}, whose steps must be whole numbers, but one is {}. Use floor() or round().", label,
                  time);
}

/// The steps of each group's chain, laid end to end.
struct Chains {
  explicit Chains(const TermSource& source)
      : call(source.call),
        time(column_of(source.schema, call.inputs[0])),
        is_date(source.schema.columns[time].domain == Domain::time),
        grouping(call.grouping, source.schema, source.structure),
        first_times(source.structure.vector("first_times")) {
    for (const double length : source.structure.vector("lengths")) {
      starts.push_back(starts.back() + static_cast<Index>(length));
      links += std::max(length - 1, 0.0);
    }
  }

  [[nodiscard]] Index length(Index group) const { return starts[group + 1] - starts[group]; }

  [[nodiscard]] WeightLabels labels() const {
    WeightLabels all;
    for (Index group = 0; const std::string& name : grouping.names(label_of(call.grouping) + "=")) {
      for (Index step = 0; step < length(group); ++step) {
        const double at = first_times[group] + static_cast<double>(step);
        all.levels.push_back(fmt::format("{}{}={}", call.grouping.empty() ? "" : name + ":", call.inputs[0].label,
                                         is_date ? format_time(at) : fmt::to_string(at)));
      }
      ++group;
    }
    return all;
  }

  /// Beyond the ends of a chain, a row is a forecast from the nearer end.
  void fill(const Rows& rows, const BasisState& state, EntriesRef out) const {
    const double variance = std::exp(2 * state.theta[0]);
    out.weights.setZero();
    out.values.setZero();
    for (Index i = 0; i < rows.count(); ++i) {
      if (!state.has_new_groups) require_whole_step(call.label, rows.column(time)[i]);
      const Index group = state.has_new_groups ? -1 : grouping.group_of(rows, i);
      if (group >= 0 && length(group) > 0) {
        const double step = rows.column(time)[i] - first_times[group];
        const double nearest = std::clamp(step, 0.0, static_cast<double>(length(group) - 1));
        out.weights(i, 0) = static_cast<std::int32_t>(starts[group] + static_cast<Index>(nearest));
        out.values(i, 0) = step == nearest ? 1 : std::pow(std::tanh(state.theta[1]), std::abs(step - nearest));
      }
      out.unseen[i] += variance * (1 - square(out.values(i, 0)));
    }
  }

  /// The penalty matrices I, diag(neighbours - 1) and minus the adjacency.
  [[nodiscard]] std::vector<PenaltyEntry> penalties() const {
    std::vector<PenaltyEntry> all;
    for (Index group = 0; group < grouping.size(); ++group) {
      for (Index j = starts[group]; j < starts[group + 1]; ++j) {
        const int neighbours = (j > starts[group] ? 1 : 0) + (j + 1 < starts[group + 1] ? 1 : 0);
        all.push_back(PenaltyEntry::at(j, j, 0, 1));
        if (neighbours != 1) all.push_back(PenaltyEntry::at(j, j, 1, neighbours - 1));
        if (j > starts[group]) all.push_back(PenaltyEntry::at(j, j - 1, 2, -1));
      }
    }
    return all;
  }

  [[nodiscard]] PriorScales scales(ConstSpan theta) const {
    const double rho = std::tanh(theta[1]);
    const double inflation = square(std::cosh(theta[1]));  // 1 / (1 - rho^2)
    return {Eigen::Vector3d(1, rho * rho, rho) * inflation * std::exp(-2 * theta[0]),
            -2 * theta[0] * static_cast<double>(starts.back()) + links * std::log(inflation)};
  }

  TermCall call;
  Index time;
  bool is_date;
  Grouping grouping;
  Vector first_times;
  std::vector<Index> starts{0};
  double links = 0;
};

Term make_ar1(const TermSource& source) {
  const auto chains = std::make_shared<const Chains>(source);
  const std::string& label = source.call.label;
  Prior prior{.block = chains->starts.back(),
              .penalties = std::bind_front(&Chains::penalties, chains),
              .scales = std::bind_front(&Chains::scales, chains)};
  prior.add_log_sds(1, source.log_unit);
  prior.add_correlations(1, 0.5);
  prior.components = [label](ConstSpan theta, double unit) -> std::vector<Component> {
    return {{"sd[" + label + "]", unit * std::exp(theta[0])},
            {"cor[" + label + "]", std::tanh(theta[1]), Component::Kind::correlation}};
  };
  return {label,
          Term::Kind::random,
          {prior.block, 1, false, std::bind_front(&Chains::fill, chains)},
          prior,
          std::bind_front(&Chains::labels, chains),
          source.call.grouping.empty() ? 0 : chains->grouping.size()};
}

Record survey_chains(const TermSource& source, const Survey& survey, const Observation& /*observation*/) {
  // A step without a row costs as much as any other, so a long chain must have rows at a fair share of its steps.
  const double most_steps = std::clamp(20 * static_cast<double>(survey.rows()), 1e6, 2e7);
  const TermCall& call = source.call;
  Record structure = Grouping::survey(call.grouping, survey);
  const Grouping grouping(call.grouping, source.schema, structure);
  const Index time = column_of(source.schema, call.inputs[0]);
  const Index groups = grouping.size();
  // The last value is the largest that is no whole number, so that the message is the same on any ranks.
  const Vector most = survey.maximum_of_all(2 * groups + 1, [&](const Rows& rows, Vector& out) {
    for (Index i = 0; i < rows.count(); ++i) {
      const Index group = grouping.group_of(rows, i);
      const double value = rows.column(time)[i];
      out[group] = std::max(out[group], -value);
      out[groups + group] = std::max(out[groups + group], value);
      if (value != std::floor(value)) out[2 * groups] = std::max(out[2 * groups], value);
    }
  });
  if (most[2 * groups] > -kInfinity) require_whole_step(call.label, most[2 * groups]);
  const Vector lengths = (most.segment(groups, groups) + most.head(groups)).array().max(-1) + 1;
  if (lengths.sum() > most_steps)
    refuse_option("formula",
                  "has {}, which spans {:.0f} steps, but {} rows can have at most {:.0f}: each step is a weight, with "
                  "a row or without.\nCount the time in coarser steps, as in ar1(t %/% 900).",
                  call.label, lengths.sum(), survey.rows(), most_steps);
  if (lengths.maxCoeff() < 2) refuse_option("formula", "has {}, but no group has two different steps.", call.label);
  return structure.set_vector("first_times", (lengths.array() > 0).select(-most.head(groups), 0))
      .set_vector("lengths", lengths);
}

}  // namespace

TermDefinition ar1_definition() { return {survey_chains, make_ar1}; }

}  // namespace lgm
