#include "model/terms/covariance_slopes.hpp"

#include "core/linalg.hpp"
#include "model/linear_form.hpp"

namespace lgm {
namespace {

CovarianceSlopes blended_slopes(const std::vector<CoefficientSummary>& rows) {
  const auto diagonal = [&](auto entry) -> Matrix {
    return Vector::NullaryExpr(std::ssize(rows), [&](Index j) { return entry(rows[j]); }).asDiagonal();
  };
  return {diagonal([](const CoefficientSummary& row) { return square(row.sd); }),
          {diagonal([](const CoefficientSummary& row) { return square(row.sd) * std::sqrt(2 / row.dof); })}};
}

/// A row for each coefficient, over all the weights. That of a parameter of the likelihood is zero.
Matrix weights_of_coefficients(const Model& model, const Point& point, const std::vector<CoefficientSummary>& rows) {
  const LinearPredictor& predictor = as_glm(model)->predictor();
  const double unit = model.observation(point).warp().latent(0, 1).sd;
  Matrix all = Matrix::Zero(std::ssize(rows), predictor.size());
  for (const PlacedTerm& term : predictor.fixed_terms()) {
    for (Index j = 0; j < all.rows(); ++j) {
      if (const Index own = rows[j].weight - term.weights.first; own >= 0 && own < term.weights.size)
        all.row(j).segment(term.weights.first, term.weights.size) =
            (term.function == 0 ? unit : 1) * term.fixed->contrast(own);
    }
  }
  return all;
}

}  // namespace

CovarianceSlopes CovarianceSlopes::of(const Model& model, const Point& point,
                                      const std::vector<CoefficientSummary>& rows) {
  constexpr Index kMostEntries = 20'000'000;
  constexpr double kNearlyNormal = 1e4;
  const Glm& glm = *as_glm(model);
  const ThetaUncertainty& uncertainty = glm.uncertainty();
  const bool is_normal =
      std::ranges::all_of(rows, [](const CoefficientSummary& row) { return row.dof > kNearlyNormal; });
  if (is_normal || uncertainty.clustered || glm.predictor().start().size() == 0 ||
      std::ssize(rows) * glm.size() > kMostEntries)
    return blended_slopes(rows);

  const Point own = model.latent_point(point);
  const Matrix contrasts = weights_of_coefficients(model, point, rows);
  const Matrix z = glm.linear_form(own, {}).at_fixed_theta->solve(contrasts);
  CovarianceSlopes out{outer_product(contrasts, z)};
  // A column for each entry of theta, with dV/dtheta = -z' dP/dtheta z.
  Matrix changes = Matrix::Zero(out.covariance.size(), point.theta.size());
  const bool has_noise = has_learned_noise(model.spec());
  if (has_noise) changes.col(0) = out.covariance.reshaped();
  for (const PlacedTerm& term : glm.predictor().terms()) {
    const ConstSpan theta = term.theta.of(entries(own.theta));
    const Matrix part = z.middleCols(term.weights.first, term.weights.size);
    if (has_noise) changes.col(0) -= term.prior.inner_products(theta, -1, part).reshaped();
    for (Index k = 0; k < term.theta.size; ++k)
      changes.col(model.observation_size() + term.theta.first + k) =
          -term.prior.inner_products(theta, k, part).reshaped();
  }
  const Spectrum axes = symmetric_spectrum(uncertainty.covariance_given_nodes.value_or(uncertainty.theta_covariance));
  for (Index k = 0; k < axes.values.size(); ++k) {
    const Vector slope = changes * axes.vectors.col(k) * std::sqrt(std::max(axes.values[k], 0.0));
    out.slopes.emplace_back(slope.reshaped(z.rows(), z.rows()));
  }
  return out;
}

double CovarianceSlopes::dof(const Vector& combination) const {
  double spread = 0;
  for (const Matrix& slope : slopes) spread += square(combination.dot(slope * combination));
  return satterthwaite_dof(combination.dot(covariance * combination), spread);
}

}  // namespace lgm
