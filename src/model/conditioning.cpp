#include "model/conditioning.hpp"

#include <fmt/format.h>

#include "core/linalg.hpp"
#include "model/terms/glm.hpp"
#include "model/terms/whitening.hpp"

namespace lgm {

std::string conditioning_warning(const Model& model, const Point& point, const Matrix& hessian) {
  const auto warning = [](const std::string& cause) {
    return fmt::format(
        "the problem is ill-conditioned: {}, so some coefficients may have fewer than six right digits. Drop or "
        "combine features, use orthogonal polynomials, or narrow the prior.",
        cause);
  };
  auto lower = cholesky(hessian);
  if (!lower) return warning("the features are collinear to working precision");
  const LinearPredictor& predictor = as_glm(model)->predictor();
  const FixedEffects& fixed = predictor.fixed();
  if (fixed.size() == 0) return "";
  const Point own = model.latent_point({.mean = point.mean, .theta = point.theta});
  const Matrix factor = invert_lower(std::move(*lower)).transpose();
  Index worst = 0;
  const double inflation =
      factor.rowwise().squaredNorm().cwiseProduct(hessian.diagonal()).head(fixed.size()).maxCoeff(&worst);
  const Whitening whitening = Whitening::of(predictor, own.theta);
  const Vector sds = predictor.coefficients(whitening.unwhitened(factor)).topRows(fixed.size()).rowwise().norm();
  const Vector means =
      predictor.coefficients(predictor.with_prior_mean(whitening.unwhitened(own.mean))).topRows(fixed.size());
  // Rounding the features moves a coefficient by about epsilon sqrt(inflation) of its sd; ten times that is allowed
  // for. Rounding the Hessian changes the sds, and Newton's step, by a share of about epsilon inflation.
  constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
  const Eigen::ArrayXd error = 10 * kEpsilon * std::sqrt(inflation) * sds;
  const bool loses_digits = inflation > 1e3 && (error > 1e-6 * means.array().abs() && means.array() != 0).any();
  if (!loses_digits && kEpsilon * inflation < 1e-6) return "";
  return warning(fmt::format("'{}' is nearly a combination of other features (variance inflation {:.1e})",
                             fixed.names()[worst], inflation));
}

}  // namespace lgm
