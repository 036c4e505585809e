#include "optimize/problem.hpp"

#include "core/linalg.hpp"

namespace lgm {
namespace {

double covariance_norm(const Point& point) {
  return point.form == CovarianceForm::full ? point.covariance().norm() : point.variances().norm();
}

}  // namespace

Point Constraints::project(Point point) const {
  if (point.mean.norm() > max_mean_norm) point.mean *= max_mean_norm / point.mean.norm();
  if (bound_eigenvalues() && point.form == CovarianceForm::full) {
    const Spectrum spectrum = symmetric_spectrum(point.covariance());
    point.cov_factor =
        spectrum.vectors * spectrum.values.cwiseMax(min_eigenvalue).cwiseMin(max_eigenvalue).cwiseSqrt().asDiagonal();
  } else if (bound_eigenvalues()) {
    point.cov_factor =
        point.cov_factor.cwiseAbs().cwiseMax(std::sqrt(min_eigenvalue)).cwiseMin(std::sqrt(max_eigenvalue));
  }
  if (max_covariance_norm < kInfinity)
    point.cov_factor *= std::sqrt(std::min(1.0, max_covariance_norm / covariance_norm(point)));
  return point;
}

Vector Problem::centred(Vector along, Index blocks) const {
  Eigen::Map<Matrix> parts(along.data(), along.size() / blocks, blocks);
  if (is_centred) parts.colwise() -= Vector(parts.rowwise().mean());
  return along;
}

double Problem::regularizer(const Point& point) const {
  if (loss.objective != Objective::surrogate) return point.divergence() / eta;
  return (point.mean.squaredNorm() + square(covariance_norm(point))) / (2 * eta);
}

Iterate Iterate::of(Point point, const Problem& problem, const Query& query, ObjectiveFunction& function) {
  Iterate iterate{std::move(point)};
  iterate.at = function.evaluate(query, iterate.point);
  iterate.regularizer = problem.regularizer(iterate.point);
  return iterate;
}

double Iterate::noise() const {
  constexpr double kRelativeError = 1e-12;
  return kRelativeError * (std::abs(objective()) + at.rows) + at.rounding;
}

}  // namespace lgm
