// The stationary field whose spectrum is proportional to 1 / ((kappa_1^2 + k'Hk) (kappa_2^2 + k'Hk)). It is a mixture
// of all the scales between the two. Where they meet, it is Matern's of smoothness 1.
#pragma once

#include "model/terms/prior.hpp"

namespace lgm {

/// Theta is the log of the marginal sd and the log of kappa = sqrt(kappa_1 kappa_2). There may follow the log of
/// c = (kappa_1^2 + kappa_2^2) / (2 kappa^2), and last may come a and b in H = exp [a b; b -a].
struct FieldShape {
  explicit FieldShape(ConstSpan theta);
  static bool has_spread(ConstSpan theta) { return theta.size() % 2 == 1; }
  /// Gives the prior its theta and its components. `extent` is that of the sites, and `finest` the least range, in the
  /// unit of kappa, which is `length` in the data's own.
  static void add_to(Prior& prior, Index count, double log_unit, double extent, double finest, const std::string& label,
                     double length);
  [[nodiscard]] std::string describe(double length) const;

  /// kappa_1^2 and kappa_2^2.
  [[nodiscard]] Eigen::Array2d roots() const { return square(kappa) * Eigen::Array2d(1 / ratio(), ratio()); }
  [[nodiscard]] double ratio() const { return spread + std::sqrt(square(spread) - 1); }
  /// The tau for which the spectrum 1 / (tau (kappa_1^2 + k^2) (kappa_2^2 + k^2)) has the variance.
  [[nodiscard]] double tau() const;
  /// The shape of its part at frequencies above k.
  [[nodiscard]] FieldShape above(double k) const;
  /// The square of a displacement in the plane, in the metric of H's inverse.
  [[nodiscard]] double squared_distance(double du, double dv) const {
    return h(1, 1) * du * du - 2 * h(0, 1) * du * dv + h(0, 0) * dv * dv;
  }

  double variance;
  double kappa;
  double spread = 1;  ///< c
  Eigen::Matrix2d h = Eigen::Matrix2d::Identity();
};

/// Its correlation (K_0(kappa_1 r) - K_0(kappa_2 r)) / log(kappa_2 / kappa_1), from a table that is good to about
/// 1e-11.
class FieldCorrelation {
 public:
  explicit FieldCorrelation(const FieldShape& shape);

  [[nodiscard]] double operator()(double squared_distance) const;

 private:
  double log_kappa_squared_;
  Eigen::Array2Xd table_;  ///< The value and its slope, at even steps of log (kappa r)^2.
  double first_;
};

}  // namespace lgm
