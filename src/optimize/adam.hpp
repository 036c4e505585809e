// Directions for steps on noisy gradients.
#pragma once

#include "core/serialize.hpp"

namespace lgm {

/// Adam's running moments of a gradient (Kingma and Ba 2015).
struct Moments {
  Matrix first;
  Matrix second;

  /// Updates the moments with gradient number `count`, counted from 1, and returns a downhill direction whose entries
  /// are at most about 1.
  Matrix direction(const Matrix& gradient, Index count);
};

/// Adam scales each entry alone, so it zigzags along a ridge such as that between a kernel's variance and its
/// lengthscales. Across the ridge the gradients swing together, so their covariance shows the curvature. This updates
/// the running `covariance` of the gradient's first entries, and multiplies those entries of `direction` by the inverse
/// square root of their correlation matrix.
void decorrelate(const Vector& gradient, const Moments& moments, Index count, Matrix& covariance,
                 Eigen::Ref<Vector> direction);

}  // namespace lgm
