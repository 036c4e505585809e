// The terms over a graph of areas, whose adjacency W and degrees D give the Laplacian R = D - W.
//
// car(g) is Leroux's conditional autoregression. Theta is the log sd and the logit of the dependence lambda, and
// Q = (lambda R + (1 - lambda) I) / sd^2. Beside an intercept its effects sum to zero.
//
// bym(g) is BYM2 (Riebler, Sorbye, Simpson and Rue 2016). Theta is the log sd and the logit of the spatial share phi.
// An area's effect is N(sqrt(phi) u, (1 - phi) sd^2). The further weights u have the precision c R / sd^2, and sum to
// zero in each connected part, where c is the geometric mean of that part's variances under R. An island is N(0, sd^2).
#include "core/plural.hpp"
#include "data/formula_columns.hpp"
#include "model/terms/grouping.hpp"
#include "model/terms/term.hpp"
#include "model/terms/zero_sums.hpp"
#include "posterior/sparse_cholesky.hpp"

namespace lgm {
namespace {

/// That of a sum to zero, in units of 1 / sd^2.
constexpr double kAreaStiffness = 1e6;

const Column& areas_of(const TermSource& source) {
  return source.schema.columns[column_of(source.schema, source.call.grouping[0])];
}

double share_of_logit(double logit) { return 1 / (1 + std::exp(-logit)); }

/// The areas' effects are the first weights. `more` names any others that have a name.
Term area_term(const TermSource& source, Prior prior, const char* share, UnseenVariance of_island,
               const Strings& more) {
  const TermCall& call = source.call;
  const Grouping grouping(call.grouping, source.schema, {});
  prior.add_log_sds(1, source.log_unit);
  prior.add_theta(1, 0, -12, 12);
  prior.components = [label = call.label, share](ConstSpan theta, double unit) -> std::vector<Component> {
    return {{"sd[" + label + "]", unit * std::exp(theta[0])},
            {fmt::format("{}[{}]", share, label), share_of_logit(theta[1]), Component::Kind::share}};
  };
  Basis basis = grouping.basis(std::move(of_island));
  basis.size = prior.block;
  const auto labels = [grouping, more, size = prior.block, prefix = call.grouping[0].label + "="] {
    WeightLabels all{grouping.names(prefix)};
    for (const std::string& name : more)
      std::ranges::move(grouping.names(name + prefix), std::back_inserter(all.levels));
    all.levels.resize(size);
    return all;
  };
  return {call.label, Term::Kind::random, basis, std::move(prior), labels, grouping.size()};
}

Term make_car(const TermSource& source) {
  const Column& areas = areas_of(source);
  const Index size = std::ssize(areas.levels);
  const auto plain = std::make_shared<std::vector<PenaltyEntry>>();
  for (Index j = 0; j < size; ++j) plain->push_back(PenaltyEntry::at(j, j, 0, 1));
  for (const auto& [low, high] : areas.edges) add_square(*plain, 1, 1, {{low, 1}, {high, -1}});
  std::shared_ptr<const ZeroSums> sums;
  if (source.structure.has("is_centred"))
    sums = std::make_shared<const ZeroSums>(0, Vector::Ones(size), areas.edges, size, true);
  Prior prior{.block = size + (sums ? sums->helpers : 0)};
  prior.penalties = [plain, sums] {
    std::vector<PenaltyEntry> all = *plain;
    if (sums) sums->add_to(all, 2, kAreaStiffness);
    return all;
  };
  const auto determinants = std::make_shared<ByTheta<double>>(8);
  prior.scales = [=, order = static_cast<double>(prior.block),
                  factor = std::make_shared<std::optional<SparseCholesky>>()](ConstSpan theta) {
    const Vector shares = Eigen::Vector3d(share_of_logit(-theta[1]), share_of_logit(theta[1]), 1);
    double log_determinant = *determinants->at(theta.last(1), [&] {
      SparseCholesky& lower = *factor ? **factor : factor->emplace(pattern_of(*plain, size));
      return lower.factorize(values_on(lower.pattern(), *plain, shares)) ? lower.factor().log_determinant() : kNaN;
    });
    // The constant is an eigenvector, with the value 1 - lambda.
    if (sums)
      log_determinant += std::log(sums->spread + kAreaStiffness / shares[0]) +
                         static_cast<double>(sums->helpers) * std::log(kAreaStiffness);
    return PriorScales{shares * std::exp(-2 * theta[0]), log_determinant - 2 * theta[0] * order};
  };
  // A new area has the mean variance of those in the graph.
  const auto of_new = [prior, size, known = std::make_shared<ByTheta<double>>(5)](ConstSpan theta) {
    return *known->at(theta, [&] {
      const RowEntries each{VectorOf<std::int32_t>::LinSpaced(size, 0, static_cast<std::int32_t>(size - 1)),
                            Matrix::Ones(size, 1)};
      return prior.variances(theta, each).mean();
    });
  };
  return area_term(source, std::move(prior), "dependence", of_new, {});
}

Record survey_car(const TermSource& source, const Survey& /*survey*/, const Observation& /*observation*/) {
  // The schema has the graph already, since its areas are the column's levels.
  return source.is_plain && !source.call.by && source.spec.intercept ? Record().set("is_centred", Index{1}) : Record();
}

/// c R and the sums to zero, on the weights from `first` on.
std::vector<PenaltyEntry> intrinsic_penalties(const Column& areas, const ZeroSums& sums, Index first,
                                              const Vector& scaling) {
  std::vector<PenaltyEntry> all;
  for (const auto& [low, high] : areas.edges) add_square(all, 0, scaling[low], {{first + low, 1}, {first + high, -1}});
  sums.add_to(all, 0, kAreaStiffness);
  return all;
}

Record survey_bym(const TermSource& source, const Survey& /*survey*/, const Observation& /*observation*/) {
  const Column& areas = areas_of(source);
  const Index size = std::ssize(areas.levels);
  const ZeroSums sums(0, Vector::Ones(size), areas.edges, size, false);
  SparseCholesky lower(pattern_of(intrinsic_penalties(areas, sums, 0, Vector::Ones(size)), size + sums.helpers));
  const auto factorize = [&](const Vector& scaling) {
    if (!lower.factorize(values_on(lower.pattern(), intrinsic_penalties(areas, sums, 0, scaling), Vector::Ones(1))))
      throw std::runtime_error("the graph's Laplacian has no factor.");
  };
  factorize(Vector::Ones(size));
  const Vector inverse = lower.pattern().diagonal(lower.selected_inverse().values);
  Eigen::ArrayX2d totals = Eigen::ArrayX2d::Zero(size, 2);
  for (Index j = 0; j < size; ++j) totals.row(sums.part_of[j]) += Eigen::Array2d(std::log(inverse[j]), 1);
  const Vector scaling = Vector::NullaryExpr(size, [&](Index j) {
    const Index part = sums.part_of[j];
    return totals(part, 1) > 1 ? std::exp(totals(part, 0) / totals(part, 1)) : 0;
  });
  factorize(scaling);
  return Record().set_vector("scaling", scaling).set("log_determinant", lower.factor().log_determinant());
}

Term make_bym(const TermSource& source) {
  const Column& areas = areas_of(source);
  const Vector scaling = source.structure.vector("scaling");  // 0 for an island.
  const Index size = scaling.size();
  const auto sums = std::make_shared<const ZeroSums>(size, Vector::Ones(size), areas.edges, 2 * size, false);
  Prior prior{.block = 2 * size + sums->helpers};
  prior.penalties = [&areas, sums, scaling, size] {
    std::vector<PenaltyEntry> all = intrinsic_penalties(areas, *sums, size, scaling);
    for (Index j = 0; j < size; ++j) {
      all.push_back(PenaltyEntry::at(j, j, scaling[j] > 0 ? 1 : 0, 1));
      if (scaling[j] > 0)
        all.insert(all.end(), {PenaltyEntry::at(size + j, j, 2, -1), PenaltyEntry::at(size + j, size + j, 3, 1)});
    }
    return all;
  };
  prior.scales = [order = static_cast<double>(prior.block),
                  joined_areas = static_cast<double>((scaling.array() > 0).count()),
                  of_intrinsic = source.structure.number("log_determinant")](ConstSpan theta) {
    const double share = share_of_logit(theta[1]);
    const double rest = share_of_logit(-theta[1]);
    return PriorScales{Eigen::Vector4d(rest, 1, std::sqrt(share), share) * std::exp(-2 * theta[0]) / rest,
                       of_intrinsic - 2 * theta[0] * order - joined_areas * std::log(rest)};
  };
  Term term = area_term(source, std::move(prior), "spatial_share",
                        [](ConstSpan theta) { return std::exp(2 * theta[0]); }, {"spatial:"});
  term.describe = [size, islands = (scaling.array() == 0).count(),
                   parts = *std::ranges::max_element(sums->part_of) + 1](ConstSpan /*theta*/) {
    return fmt::format("{} areas in {}, with {}", size, count_of(parts, "connected part"), count_of(islands, "island"));
  };
  return term;
}

}  // namespace

TermDefinition car_definition() { return {survey_car, make_car}; }
TermDefinition bym_definition() { return {survey_bym, make_bym}; }

}  // namespace lgm
