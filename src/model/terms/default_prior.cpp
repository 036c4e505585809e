#include "model/terms/default_prior.hpp"

#include "core/error.hpp"
#include "data/formula_columns.hpp"
#include "loss/parameters.hpp"
#include "model/terms/model_matrix.hpp"

namespace lgm {
namespace {

/// The rows' information, as a number of trials or of counted events.
double count_observations(const Spec& spec, const Survey& survey) {
  const Schema& schema = survey.schema();
  const std::optional<Index> counted =
      schema.find(likelihood_of(spec).support == Support::count ? Role::target : Role::trials);
  return survey.sum(1, [&](const Rows& rows, const Vector& weights, Scatter& sums) {
    for (Index i = 0; i < rows.count(); ++i)
      *sums[0] += weights[i] * (counted ? std::max(rows.column(*counted)[i], 1.0) : 1);
  })[0];
}

}  // namespace

void pick_default_prior(Spec& spec, const Survey& survey) {
  constexpr double kFewestToLearnFrom = 16;
  // Least squares holds until the rows run out. A discrete target's maximum likelihood is biased long before that.
  constexpr double kLeastRows = 1.5;
  constexpr double kLeastDiscreteRows = 20;
  // A large softmax has kernels of its own, and so many rows that Jeffreys' density would change nothing.
  constexpr double kMostSoftmaxWork = 3e8;
  GlmSpec& glm = spec.glm;
  const ObjectiveSpec& objective = spec.objective;
  if (!glm.picks_prior || spec.solver.certifiable || is_predictive(objective.kind) || objective.smoothing > 0 ||
      objective.loss != LossKind::log || objective.max_mean_norm || objective.min_eigenvalue ||
      objective.max_eigenvalue)
    return;
  const Schema& schema = survey.schema();
  Index count = schema.numbered.sparse_count();
  for (const NamedColumns& each : model_matrix(formula_of(spec, schema).fixed, schema, {})) count += each.basis.size;
  const auto columns = static_cast<double>(count);
  const double weights = columns * static_cast<double>(spec.is_categorical() ? function_count(spec, schema) : 1);
  const double rows = count_observations(spec, survey);
  const LikelihoodKind& kind = likelihood_of(spec);
  const double needed =
      columns < kFewestToLearnFrom ? columns : weights * (kind.is_discrete() ? kLeastDiscreteRows : kLeastRows);
  const bool is_too_wide = schema.numbered.is_sparse || count > kMostWideColumns || rows < columns;
  if (glm.maximizes_likelihood && is_too_wide)
    refuse_option("maximum-likelihood", "needs at most {} dense columns, and as many rows, but there are {} columns.",
                  kMostWideColumns, count);
  if (is_too_wide || (rows < needed && !glm.maximizes_likelihood)) {
    // The evidence under a q without correlations would choose far too small an sd.
    glm.learn_prior_sd =
        !spec.is_fixed(Fixed::prior) && (objective.covariance == CovarianceForm::full || count <= kMostFixedForFull);
    return;
  }
  glm.has_wide_prior = true;
  glm.has_wide_intercept = glm.picks_intercept;
  glm.wants_jeffreys_prior =
      kind.support != Support::real &&
      (!spec.is_categorical() || static_cast<double>(survey.rows()) * square(weights) < kMostSoftmaxWork);
}

}  // namespace lgm
