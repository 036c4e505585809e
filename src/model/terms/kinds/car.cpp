// car(g, graph = FILE): Leroux's conditional autoregression over areas. Theta is the log sd, and the logit of the
// dependence lambda. With the graph's adjacency W and its degrees D,
//
//   Q = (lambda (D - W) + (1 - lambda) I) / sd^2.
#include "data/formula_columns.hpp"
#include "model/terms/grouping.hpp"
#include "model/terms/term.hpp"
#include "posterior/sparse_cholesky.hpp"

namespace lgm {
namespace {

/// The penalty matrices I and D - W.
std::vector<PenaltyEntry> graph_penalties(const Column& areas) {
  std::vector<PenaltyEntry> all;
  for (Index j = 0; j < std::ssize(areas.levels); ++j) all.push_back(PenaltyEntry::at(j, j, 0, 1));
  for (const auto& [low, high] : areas.edges) {
    all.insert(all.end(), {PenaltyEntry::at(low, low, 1, 1), PenaltyEntry::at(high, high, 1, 1),
                           PenaltyEntry::at(high, low, 1, -1)});
  }
  return all;
}

Term make_car(const TermSource& source) {
  const TermCall& call = source.call;
  const Column& areas = source.schema.columns[column_of(source.schema, call.grouping[0])];
  const Grouping grouping(call.grouping, source.schema, {});
  const Index size = grouping.size();
  Prior prior{.block = size, .penalties = [&areas] { return graph_penalties(areas); }};
  prior.add_log_sds(1, source.log_unit);
  prior.add_theta(1, 0, -12, 12);
  // The factor keeps its symbolic analysis between calls.
  prior.scales = [&areas, size, factor = std::make_shared<std::optional<SparseCholesky>>()](ConstSpan theta) {
    const Vector shares = Eigen::Vector2d(1 / (1 + std::exp(theta[1])), 1 / (1 + std::exp(-theta[1])));
    const std::vector<PenaltyEntry> all = graph_penalties(areas);
    SparseCholesky& lower = *factor ? **factor : factor->emplace(pattern_of(all, size));
    const bool is_definite = lower.factorize(values_on(lower.pattern(), all, shares));
    return PriorScales{shares * std::exp(-2 * theta[0]), (is_definite ? lower.factor().log_determinant() : kNaN) -
                                                             2 * theta[0] * static_cast<double>(size)};
  };
  prior.components = [label = call.label](ConstSpan theta, double unit) -> std::vector<Component> {
    return {{"sd[" + label + "]", unit * std::exp(theta[0])},
            {"dependence[" + label + "]", 1 / (1 + std::exp(-theta[1])), Component::Kind::share}};
  };
  // An area outside the graph counts as one without neighbours.
  const auto of_island = [](ConstSpan theta) { return std::exp(2 * theta[0]) * (1 + std::exp(theta[1])); };
  return {call.label,
          Term::Kind::random,
          grouping.basis(of_island),
          prior,
          [grouping, prefix = call.grouping[0].label + "="] { return WeightLabels{grouping.names(prefix)}; },
          size};
}

}  // namespace

TermDefinition car_definition() {
  // The schema has the graph already, since its areas are the column's levels.
  return {[](const TermSource&, const Survey&, const Observation&) { return Record(); }, make_car};
}

}  // namespace lgm
