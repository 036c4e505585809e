#include "model/gp/inducing.hpp"

#include <map>

#include "loss/likelihood.hpp"
#include "model/gp/kmeans.hpp"

namespace lgm {
namespace {

// Without --inducing, up to so many distinct inputs are all taken. The closed form makes more of them affordable.
constexpr Index kMostCoveredInputs = 1000;
constexpr Index kMostCoveredInClosedForm = 2000;

}  // namespace

DistinctRows::DistinctRows(const Matrix& x) : of_row(x.rows()) {
  const auto precedes = [&](Index a, Index b) {
    Index d = 0;
    while (d + 1 < x.cols() && x(a, d) == x(b, d)) ++d;
    return x(a, d) < x(b, d);
  };
  std::map<Index, Index, decltype(precedes)> places(precedes);
  std::vector<Index> counts(x.rows());
  for (Index i = 0; i < x.rows(); ++i) {
    const auto [place, is_new] = places.emplace(i, std::ssize(firsts));
    if (is_new) firsts.push_back(i);
    ++counts[of_row[i] = place->second];
  }
  seen_once = std::ranges::count(counts, 1);
}

Index gp_sample_rows(const Spec& spec) {
  return std::max<Index>(4096, spec.gp.picks_inducing ? 0 : 16 * spec.gp.inducing);
}

bool has_exact_evidence(const Spec& spec) {
  return likelihood_of(spec).is_gaussian() && spec.likelihood.transform != Transform::asinh;
}

/// A sample in which no input occurs only once has probably missed none (Good 1953).
InducingPlan::InducingPlan(const Spec& spec, const Matrix& sample) : spec_(spec), sample_(sample), distinct_(sample) {
  const Index by_default = has_exact_evidence(spec) && sees_all_rows() ? kMostCoveredInClosedForm : kMostCoveredInputs;
  covers_inputs_ =
      spec.gp.inducing_init == "kmeans" && !spec.solver.certifiable &&
      std::ssize(distinct_.firsts) <= (spec.gp.picks_inducing && !spec.has_blocks() ? by_default : spec.gp.inducing) &&
      (sees_all_rows() || distinct_.seen_once == 0);
}

Index InducingPlan::count() const {
  if (spec_.gp.starts_from_file()) return 0;
  if (spec_.gp.starts_from_first_rows()) return std::min(spec_.gp.inducing, sample_.rows());
  return covers_inputs_ ? std::ssize(distinct_.firsts) : std::min(spec_.gp.inducing, std::ssize(distinct_.firsts));
}

Matrix InducingPlan::choose(const Inputs& inputs) const {
  if (covers_inputs_) return sample_(distinct_.firsts, Eigen::indexing::all);
  if (spec_.gp.starts_from_first_rows()) return sample_.topRows(count());
  if (spec_.gp.starts_from_file()) return inputs.read(spec_.gp.inducing_init);
  return kmeans(sample_, inputs.spreads(), spec_.gp.inducing, Random(spec_.solver.seed, Purpose::kmeans));
}

}  // namespace lgm
