#pragma once

#include <functional>
#include "data/columns.hpp"
#include "model/gp/kernel.hpp"

namespace lgm {

/// What a GP's inducing values leave open: a process with the covariance k(x, x') - k(x, Z) k(Z, Z)^-1 k(Z, x').
struct ResidualProcess {
  const Kernel* kernel;
  Vector parameters;
  Matrix inducing;
  Matrix inverse;  ///< L^-1, where LL' = k(Z, Z).
  std::function<Matrix(const Rows&)> inputs;
  bool has_multiples = false;  ///< Whether the last column of any inputs multiplies the process, as `by` does.

  /// k(x, z), and in one more column k(x, x).
  [[nodiscard]] Matrix gram(const Matrix& x, const Matrix& z) const;
  /// k(x, Z) L^-T, from any rows of k(., Z).
  [[nodiscard]] Matrix whitened(Matrix cross) const;
  [[nodiscard]] Matrix features(const Matrix& x) const { return whitened(gram(x, inducing).leftCols(inducing.rows())); }
  [[nodiscard]] Matrix covariance(const Matrix& x, const Matrix& z) const;
  /// The variance of each sum of `shares.size()` consecutive rows, which have those multiples.
  [[nodiscard]] Vector variances(const Rows& rows, const Vector& shares) const;
};

}  // namespace lgm
