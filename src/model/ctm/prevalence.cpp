#include "model/ctm/prevalence.hpp"

#include "core/error.hpp"
#include "core/linalg.hpp"
#include "loss/observation.hpp"

namespace lgm {

Spec prevalence_spec(const Spec& spec) {
  Spec glm{.data = spec.data};
  glm.glm.formula = fmt::format("0 {}", spec.glm.formula);
  return glm;
}

PrevalenceTerms::PrevalenceTerms(const Spec& spec, const Schema& schema, const Record& terms)
    : predictor_(prevalence_spec(spec), schema, terms) {
  constexpr Index kMostWeights = 300;
  if (size() > kMostWeights)
    refuse_option("formula", "has {} coefficients for each topic, but can have {}.", size(), kMostWeights);
}

Record PrevalenceTerms::survey(const Spec& spec, const Survey& rows) {
  const Spec glm = prevalence_spec(spec);
  const Vector parameters = Observation::starting_parameters(glm, rows.schema());
  return LinearPredictor::survey(glm, rows, Observation(glm, rows.schema(), entries(parameters)));
}

Matrix PrevalenceTerms::design(const Rows& rows) const {
  const Vector theta = predictor_.start();
  Design found;
  predictor_.design(rows, entries(theta), {}, found);
  return found.as_matrix(size()).transpose();
}

Matrix PrevalenceTerms::precision(const Vector& theta) const {
  Matrix all = Matrix::Zero(size(), size());
  for (const PlacedTerm& each : predictor_.terms()) {
    const auto [first, count] = each.weights;
    all.block(first, first, count, count) = each.prior.precision(each.theta.of(entries(theta)));
  }
  return all;
}

void PrevalenceTerms::update(TopicModel& model, const PrevalenceSums& sums) const {
  const auto logits = static_cast<double>(model.logits());
  const Matrix whitened = outer_product(sums.cross, invert_lower(model.prior().cov_factor));
  // This is the part of the bound that depends on theta, once the coefficients are integrated out.
  const auto evidence = [&](const Vector& theta) {
    const std::optional<Matrix> lower = cholesky(sums.gram + precision(theta));
    if (!lower) return -kInfinity;
    double log_determinant = -2 * lower->diagonal().array().log().sum();
    for (const PlacedTerm& each : predictor_.terms())
      log_determinant += each.prior.scales(each.theta.of(entries(theta))).log_determinant;
    return logits * log_determinant + whitened.cwiseProduct(solve_from_cholesky(*lower, whitened)).sum();
  };
  Prevalence& prevalence = model.prevalence;
  if (prevalence.coefficients.size() == 0) prevalence.theta = predictor_.start();
  const ParameterBounds bounds = predictor_.bounds();
  double best = evidence(prevalence.theta);
  for (Index k = 0; k < prevalence.theta.size(); ++k) {
    for (const double step : {2.0, -2.0, 1.0, -1.0, 0.5, -0.5, 0.25, -0.25}) {
      const Vector tried = bounds.clip(prevalence.theta + step * Vector::Unit(prevalence.theta.size(), k));
      if (const double found = evidence(tried); found > best)
        std::tie(best, prevalence.theta) = std::pair(found, tried);
    }
  }
  const std::optional<Matrix> lower = cholesky(sums.gram + precision(prevalence.theta));
  if (!lower) refuse_option("formula", "has columns that are too nearly collinear.");
  prevalence.coefficients = solve_from_cholesky(*lower, sums.cross);
  prevalence.gram = sums.gram;
  prevalence.mean_covariance = sums.spread / sums.documents;
  // The first coefficient is the intercept, so the first column of the Gram matrix is the sum of the rows.
  model.prior_mean = prevalence.coefficients.transpose() * sums.gram.col(0) / sums.documents;
  model.prior_covariance = (sums.squares - inner_product(sums.cross, prevalence.coefficients)) / sums.documents;
  mirror_lower(model.prior_covariance);
}

}  // namespace lgm
