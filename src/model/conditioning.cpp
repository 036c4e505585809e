#include "model/conditioning.hpp"

#include <fmt/format.h>

#include "core/linalg.hpp"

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
  const Point laplace{CovarianceForm::full, point.mean, invert_lower(std::move(*lower)).transpose(), point.theta};
  const Coefficients found = model.coefficients(laplace).value();
  Index worst = 0;
  const double inflation = laplace.variances().cwiseProduct(hessian.diagonal()).maxCoeff(&worst);
  // Rounding the features moves a coefficient by about epsilon sqrt(inflation) of its sd; ten times that is allowed
  // for. Rounding the Hessian changes the sds, and Newton's step, by a share of about epsilon inflation.
  constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
  const Eigen::ArrayXd error = 10 * kEpsilon * std::sqrt(inflation) * found.sd;
  const bool loses_digits =
      inflation > 1e3 && (error > 1e-6 * found.mean.array().abs() && found.mean.array() != 0).any();
  if (!loses_digits && kEpsilon * inflation < 1e-6) return "";
  return warning(fmt::format("'{}' is nearly a combination of other features (variance inflation {:.1e})",
                             found.names[worst], inflation));
}

}  // namespace lgm
