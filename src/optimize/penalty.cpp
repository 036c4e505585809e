#include "optimize/penalty.hpp"

#include "core/linalg.hpp"

namespace lgm {

Penalty::Penalty(const Constraints& constraints, const Point& point, const Multipliers& multipliers, double kappa) {
  using Member = std::optional<Matrix> Multipliers::*;
  constexpr double kBallWeight = 10;  // A norm is one constraint against M for the eigenvalues, so it weighs more.
  // A matrix of one column is a diagonal, and one of one entry a scalar constraint.
  const auto add = [&](Member name, Matrix ratio, double weight) {
    const bool is_diagonal = ratio.cols() == 1;
    if (is_diagonal) {
      ratio.array() -= 1;
    } else {
      ratio.diagonal().array() -= 1;
    }
    const Matrix before = (multipliers.*name).value_or(Matrix::Zero(ratio.rows(), ratio.cols()));
    Matrix after = before + weight * ratio;
    if (is_diagonal) {
      after = after.cwiseMax(0);
    } else if (after.allFinite()) {
      const Spectrum spectrum = symmetric_spectrum(after);
      after = spectrum.with_values(spectrum.values.cwiseMax(0));
    }
    value += (after.squaredNorm() - before.squaredNorm()) / (2 * weight);
    violation = std::max(violation, (after - before).cwiseAbs().maxCoeff() / weight);
    updated.*name = after;
    return after;
  };
  const auto add_ball = [&](Member name, double norm, double radius) {
    return 2 * add(name, Matrix::Constant(1, 1, square(norm / radius)), kBallWeight * kappa)(0, 0) / square(radius);
  };

  if (constraints.max_mean_norm < kInfinity)
    mean_weight = add_ball(&Multipliers::mean_norm, point.mean.norm(), constraints.max_mean_norm);
  if (!constraints.bound_eigenvalues() && constraints.max_covariance_norm == kInfinity) return;
  const bool is_full = point.form == CovarianceForm::full;
  const Matrix covariance = is_full ? point.covariance() : Matrix(point.variances());
  curvature.setZero(covariance.rows(), covariance.cols());
  if (constraints.max_covariance_norm < kInfinity) {
    curvature +=
        2 * add_ball(&Multipliers::covariance_norm, covariance.norm(), constraints.max_covariance_norm) * covariance;
  }
  if (const double largest = constraints.max_eigenvalue; largest < kInfinity) {
    curvature += 2 / largest * add(&Multipliers::max_eigenvalue, covariance / largest, kappa);
  }
  if (const double least = constraints.min_eigenvalue; least > 0) {
    const Matrix precision = is_full ? invert(covariance) : covariance.cwiseInverse();
    const Matrix multiplier = add(&Multipliers::min_eigenvalue, least * precision, kappa);
    curvature -=
        2 * least * (is_full ? congruence(precision, multiplier) : multiplier.cwiseProduct(precision.cwiseAbs2()));
  }
}

}  // namespace lgm
