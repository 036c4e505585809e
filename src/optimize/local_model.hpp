#pragma once

#include "optimize/penalty.hpp"

namespace lgm {

/// A quadratic model of the objective F around one evaluated point, in the variables (m, the entries of the factor of
/// V): its gradient, and an estimate of its inverse Hessian. docs/methods/objectives.md derives the estimate.
class LocalModel {
 public:
  LocalModel(const Problem& problem, const Point& point, const Evaluation& at, const Penalty& penalty);

  [[nodiscard]] const Vector& gradient() const { return gradient_; }
  [[nodiscard]] Vector precondition(const Vector& gradient) const;

 private:
  void prepare_full(const Matrix& cov_factor, const Matrix& weight, const Matrix& mean_curvature, double rows,
                    double prior);
  /// Joins a vector from each block, in the order of all the means and then all the factors.
  [[nodiscard]] Vector join_blocks(const std::function<Vector(Index block)>& of) const;
  [[nodiscard]] Matrix solve_mean(const Matrix& gradients) const;

  Index size_;
  Vector gradient_;
  std::vector<LocalModel> blocks_;  ///< If q has blocks, each has a model of its own, and the members below are unused.
  std::optional<Matrix> mean_factor_;  ///< The Cholesky factor of B + I / eta, if all of B is known.
  Vector mean_scales_;                 ///< The square roots of that matrix's diagonal.
  // For a full V under the KL.
  Matrix basis_;
  Matrix rotation_;
  Matrix share_;
  Matrix stiffness_;
  Vector diagonal_compliance_;  ///< For a diagonal V.
};

}  // namespace lgm
