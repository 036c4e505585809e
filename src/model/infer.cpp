#include "model/infer.hpp"

#include "core/linalg.hpp"
#include "loss/special.hpp"
#include "model/terms/glm.hpp"

namespace lgm {
Vector degrees_of_freedom(const Model& model, const Point& point, const Posterior& q, const Design& rows,
                          bool is_for_few_rows) {
  constexpr Index kMostWeightsForAnyRows = 2000;
  const Glm* glm = as_glm(model);
  if (glm == nullptr || !glm->uncertainty().theta_covariance.any() ||
      (!is_for_few_rows && glm->size() > kMostWeightsForAnyRows))
    return Vector::Constant(rows.rows(), kInfinity);
  const LinearPredictor& predictor = glm->predictor();
  const Vector theta = model.latent_point({.theta = point.theta}).theta;
  const Matrix contrasts = rows.as_matrix(predictor.size());
  const Matrix z = q.solve(contrasts);
  Vector of_prior = Vector::Zero(z.rows());
  Matrix of_slopes = Matrix::Zero(theta.size(), z.rows());
  for (const PlacedTerm& term : predictor.terms()) {
    const Prior& prior = term.prior;
    const ConstSpan own = term.theta.of(entries(theta));
    const Vector scales = prior.scales(own).of_penalties;
    const Matrix quadratics = prior.quadratics(z.middleCols(term.weights.first, term.weights.size), scales.size());
    of_prior += quadratics * scales;
    for (Index k = 0; k < term.theta.size; ++k)
      of_slopes.row(term.theta.first + k) = quadratics * prior.slope(own, k).of_penalties;
  }
  return Vector::NullaryExpr(z.rows(), [&](Index i) {
    const double variance = contrasts.row(i).dot(z.row(i)) + rows.unseen(i, 0);
    return glm->uncertainty().dof(model.spec(), variance, of_prior[i] + rows.unseen(i, 0), of_slopes.col(i));
  });
}

LinearEstimates infer(const Model& model, const Point& point, const LinearForm& form, const Rows& rows,
                      const Vector& shares, InferenceOptions options) {
  std::vector<Design> designs = form.designs(rows);
  for (Design& each : designs) each = each.summed(shares);
  LinearEstimates out{form.marginals(designs, shares.sum()),
                      Matrix::Constant(designs[0].rows(), form.functions, kInfinity)};
  VectorMarginals& latent = out.latent;
  for (const auto& [function, process] : form.residuals) {
    const Vector variances = process.variances(rows, shares);
    for (Index k = 0; k < form.functions; ++k) {
      if (form.is_independent() || k == function) latent.covariances.col(latent.place(k, k)) += variances;
    }
  }

  const Glm* glm = as_glm(model);
  if (glm == nullptr || glm->uncertainty().theta_covariance.size() == 0) return out;
  const ThetaUncertainty& uncertainty = glm->uncertainty();
  std::vector<Matrix> responses;
  for (Index k = 0; k < form.functions; ++k) {
    out.dof.col(k) = degrees_of_freedom(model, point, *form.blocks[0], designs[k], options.is_for_few_rows);
    if (!options.adds_likelihood || !uncertainty.response) continue;
    const Index count = uncertainty.response->rows();
    const Matrix spread = product(responses.emplace_back(designs[k].times(*uncertainty.response)),
                                  uncertainty.theta_covariance.topLeftCorner(count, count));
    for (Index l = 0; l <= k; ++l)
      latent.covariances.col(latent.place(k, l)) += spread.cwiseProduct(responses[l]).rowwise().sum();
  }
  return out;
}

double interval_reach(double probability, double dof) {
  if (std::isnan(probability)) return kNaN;
  return std::isfinite(dof) ? student_quantile(dof, (1 + probability) / 2) : normal_quantile((1 + probability) / 2);
}

}  // namespace lgm
