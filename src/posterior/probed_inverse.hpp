#pragma once

#include <functional>
#include <optional>

#include "core/matrix.hpp"

namespace lgm {

/// The inverse V of a positive definite matrix P that is known only by its products, and so needs no factor. Vectors
/// are rows.
///
/// P's first few weights are common, and the others belong to large terms. Conjugate gradients solve with the large
/// block L, which gives the common weights' part of V exactly. Fixed probes z of random signs estimate the rest: with
/// D = diag L, E[L^-1 D^1/2 z z' D^-1/2] = L^-1. Lanczos's quadrature on the same solves estimates log det L.
class ProbedInverse {
 public:
  using Product = std::function<Matrix(const Matrix&)>;

  /// `starts` has the first weight of each large term. Nothing unless P is positive definite. Without
  /// `probes` it only solves and draws.
  static std::optional<ProbedInverse> of(Product times, Vector diagonal, const std::vector<Index>& starts,
                                         Index probes);

  /// V times the vectors, to about this relative error in the norm of P.
  [[nodiscard]] Matrix solve(const Matrix& vectors, double tolerance) const;
  /// Turns standard normals into draws of N(0, V).
  [[nodiscard]] Matrix colored(const Matrix& normals) const;

  /// The diagonal of the part of V that the probes estimate, which leaves out the common weights and the constants.
  [[nodiscard]] Vector probed_variances() const {
    return left.bottomRows(probes_).cwiseProduct(right.bottomRows(probes_)).colwise().sum();
  }
  /// Z, for which Z'Z is the part of V that the common weights explain.
  [[nodiscard]] const Matrix& of_common() const { return of_common_; }

  double log_determinant = 0;
  // V is about (left' right + right' left) / 2.
  Matrix left;
  Matrix right;

 private:
  struct Iterated;
  /// Called with each residual, and the number of its iteration.
  using ResidualVisitor = std::function<void(Index, const Matrix&)>;

  /// L^-1 times the large part of the vectors.
  [[nodiscard]] Iterated iterate(Matrix residual, double tolerance, const ResidualVisitor& visit = {}) const;
  bool add_common();
  bool add_probes(const std::vector<Index>& starts, Index probes);

  Product times_;
  Vector diagonal_;
  Index common_ = 0;
  Index probes_ = 0;
  Matrix of_common_;
};

}  // namespace lgm
