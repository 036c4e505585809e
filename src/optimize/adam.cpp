#include "optimize/adam.hpp"

#include "core/linalg.hpp"
#include "core/simd.hpp"
#include "core/tiles.hpp"

namespace lgm {
namespace {

constexpr double kFirstDecay = 0.9;
constexpr double kSecondDecay = 0.95;
constexpr double kAdamEpsilon = 1e-8;

/// The weight of the newest term in a running mean that has no bias towards its start.
double newest_share(double decay, Index count) { return (1 - decay) / (1 - std::pow(decay, count)); }

}  // namespace

Matrix Moments::direction(const Matrix& gradient, Index count) {
  if (count == 1) first = second = Matrix::Zero(gradient.rows(), gradient.cols());
  const double of_first = newest_share(kFirstDecay, count);
  const double of_second = newest_share(kSecondDecay, count);
  Matrix result(gradient.rows(), gradient.cols());
  each_tile(gradient.cols(), [&](Index j, Index columns) {
    simd::each(gradient.rows() * columns,
               [=, g = &gradient(0, j), m = &first(0, j), v = &second(0, j), out = &result(0, j)](Index i) {
                 m[i] += of_first * (g[i] - m[i]);
                 v[i] += of_second * (square(g[i]) - v[i]);
                 out[i] = -m[i] / (std::sqrt(v[i]) + kAdamEpsilon);
               });
  });
  return result;
}

void decorrelate(const Vector& gradient, const Moments& moments, Index count, Matrix& covariance,
                 Eigen::Ref<Vector> direction) {
  constexpr double kDamping = 0.1;  // No direction is lengthened more than 1 / sqrt(kDamping) times.
  const Index size = direction.size();
  if (count == 1 || covariance.size() == 0) covariance.setZero(size, size);
  const Vector swing = gradient.head(size) - moments.first.col(0).head(size);
  covariance += newest_share(kSecondDecay, count) * (swing * swing.transpose() - covariance);
  const Vector scale = (moments.second.col(0).head(size).array().sqrt() + kAdamEpsilon).inverse();
  Matrix correlation = scale.asDiagonal() * covariance * scale.asDiagonal();
  correlation.diagonal().setOnes();
  const Spectrum spectrum = symmetric_spectrum(correlation);
  direction =
      spectrum.with_values(((spectrum.values.array().max(0) + kDamping) / (1 + kDamping)).rsqrt()) * Vector(direction);
}

}  // namespace lgm
