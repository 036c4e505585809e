#pragma once

#include "model/gp/gp_pass.hpp"

namespace lgm {

/// In units of M^2 flops a row: 3 for q, 1 more for B, 1 more for theta, and 2 more for theta under `collapsed`.
class GpPanel final : public Panel {
 public:
  explicit GpPanel(const GpPass& pass);

  void forward(const Rows& rows, Marginals& out) override;
  void backward(const RowSlopes& slopes, Sums sums) override;
  void joint(const Rows& rows, const Vector& targets, double noise, RowSlopes& out, Sums sums) override;

 private:
  /// Sets `features_` and the means. Returns the kernel matrix, with k(x, x) in its last column.
  const Matrix& compute_features(const Rows& rows, Vector& mean);
  void add_mean_gradient(const Vector& slope, Sums sums);
  /// From the gradient in the kernel matrix, which `work_` holds.
  void add_theta_gradient(const Vector& slope, Sums sums);

  const GpPass& pass_;
  const GpShape& shape_;
  Gram gram_;
  Matrix inputs_;
  Matrix features_;
  Matrix work_;
  Vector norms_;
  Vector column_sums_;
  Vector d_theta_;
  WeightedSquare weighted_square_;
};

}  // namespace lgm
