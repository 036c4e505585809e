// related(g): effects with the covariance sd^2 A, for a given matrix A or that of a pedigree. Theta is the log sd.
//
// In a pedigree, an animal's effect is half the sum of its known parents', plus a Mendelian term with the variance
// 1 - sum (1 + F) / 4 over those parents, where F is a parent's inbreeding (Henderson 1976). So A's inverse is sparse.
#include <numeric>

#include "cluster/memory.hpp"
#include "core/error.hpp"
#include "core/linalg.hpp"
#include "core/stop.hpp"
#include "data/formula_columns.hpp"
#include "data/relatives_file.hpp"
#include "model/terms/grouping.hpp"
#include "model/terms/term.hpp"

namespace lgm {
namespace {

/// The variance of each animal's Mendelian term. An animal's F is half its parents' relationship. For each sire of each
/// generation, one product with A over his and his mates' ancestors gives those (Colleau 2002).
Vector mendelian_variances(const Pedigree& pedigree) {
  const Index size = std::ssize(pedigree.parents);
  std::vector<Index> order(size);
  std::iota(order.begin(), order.end(), 0);
  const auto family = [&](Index animal) {
    return std::pair(pedigree.generations[animal], pedigree.parents[animal][0]);
  };
  std::ranges::stable_sort(order, {}, family);
  Vector inbreeding = Vector::Zero(size);
  Vector variances = Vector::Ones(size);
  Vector work = Vector::Zero(size);
  std::vector<Index> reached_by(size, -1);
  std::vector<Index> ancestors;  // Parents come before their offspring.
  for (Index first = 0, end = 0; first < size; first = end) {
    heed_stop();
    const Index sire = pedigree.parents[order[first]][0];
    ancestors.clear();
    for (; end < size && family(order[end]) == family(order[first]); ++end) {
      for (const Index parent : pedigree.parents[order[end]]) {
        if (parent >= 0) variances[order[end]] -= (1 + inbreeding[parent]) / 4;
        if (parent >= 0 && sire >= 0) pedigree.add_ancestors(parent, first, reached_by, ancestors);
      }
    }
    if (sire < 0) continue;
    work[sire] = 1;
    for (auto animal = ancestors.rbegin(); animal != ancestors.rend(); ++animal) {
      for (const Index parent : pedigree.parents[*animal]) {
        if (parent >= 0 && work[*animal] != 0) work[parent] += work[*animal] / 2;
      }
    }
    for (const Index animal : ancestors) {
      work[animal] *= variances[animal];
      for (const Index parent : pedigree.parents[animal]) work[animal] += parent >= 0 ? work[parent] / 2 : 0;
    }
    for (const Index animal : std::span(order).subspan(first, end - first)) {
      if (const Index dam = pedigree.parents[animal][1]; dam >= 0) inbreeding[animal] = work[dam] / 2;
    }
    work(ancestors).setZero();
  }
  // A line that has been selfed for ever would have no Mendelian term left.
  return variances.cwiseMax(1e-8);
}

Record survey_relatives(const TermSource& source, const Survey& /*survey*/, const Observation& /*observation*/) {
  const TermCall& call = source.call;
  const std::string& path = source.schema.columns[column_of(source.schema, call.grouping[0])].graph;
  Record structure;
  if (call.has_pedigree) {
    const Pedigree pedigree = Pedigree::read(path);
    std::vector<Index> parents;
    for (const auto& both : pedigree.parents) parents.insert(parents.end(), both.begin(), both.end());
    return structure.set_indices("parents", parents).set_vector("mendelian_variances", mendelian_variances(pedigree));
  }
  Matrix covariance = RelationshipMatrix::read(path).values;
  // A matrix from centred markers is singular, and one that was rounded may be slightly indefinite.
  const double typical = covariance.diagonal().mean();
  for (const double jitter : {1e-6, 1e-4}) {
    covariance.diagonal().array() += jitter * typical;
    if (std::optional<Matrix> lower = cholesky(covariance)) {
      structure.set("log_determinant", -2 * lower->diagonal().array().log().sum()).set("typical_variance", typical);
      return structure.set_matrix("inverse", invert_from_cholesky(std::move(*lower)));
    }
  }
  refuse("{}: the matrix is not positive semidefinite, so it is no covariance. Check that it has all its digits.",
         path);
}

std::vector<PenaltyEntry> relatives_penalties(const Record& structure) {
  std::vector<PenaltyEntry> all;
  if (structure.has("inverse")) {
    const Matrix& inverse = structure.matrix("inverse");
    for (Index i = 0; i < inverse.rows(); ++i) {
      for (Index j = 0; j <= i; ++j) all.push_back(PenaltyEntry::at(i, j, 0, inverse(j, i)));
    }
    return all;
  }
  const std::vector<Index> parents = structure.indices("parents");
  std::vector<std::pair<Index, double>> mendelian;
  for (Index animal = 0; const double variance : structure.vector("mendelian_variances")) {
    const auto [sire, dam] = std::pair(parents[2 * animal], parents[2 * animal + 1]);
    mendelian.assign(1, {animal++, 1});
    if (sire >= 0) mendelian.emplace_back(sire, sire == dam ? -1 : -0.5);
    if (dam >= 0 && dam != sire) mendelian.emplace_back(dam, -0.5);
    add_square(all, 0, 1 / variance, mendelian);
  }
  return all;
}

Term make_related(const TermSource& source) {
  const TermCall& call = source.call;
  const Record& structure = source.structure;
  const Grouping grouping(call.grouping, source.schema, {});
  const bool is_full = structure.has("inverse");
  const double typical = is_full ? structure.number("typical_variance") : 1;
  Prior prior = Prior::of_parts(
      grouping.size(), [structure] { return relatives_penalties(structure); },
      Vector::Constant(1, static_cast<double>(grouping.size())),
      is_full ? structure.number("log_determinant") : -structure.vector("mendelian_variances").array().log().sum());
  prior.is_full = is_full;
  prior.add_log_sds(1, source.log_unit - std::log(typical) / 2);
  prior.components = [label = call.label](ConstSpan theta, double unit) -> std::vector<Component> {
    return {{"sd[" + label + "]", unit * std::exp(theta[0])}};
  };
  // A level that the file lacks has no relatives.
  return {call.label,
          Term::Kind::random,
          grouping.basis([typical](ConstSpan theta) { return typical * std::exp(2 * theta[0]); }),
          std::move(prior),
          [grouping, prefix = call.grouping[0].label + "="] { return WeightLabels{grouping.names(prefix)}; },
          grouping.size()};
}

}  // namespace

TermDefinition related_definition() { return {survey_relatives, make_related}; }

}  // namespace lgm
