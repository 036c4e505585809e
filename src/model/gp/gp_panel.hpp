#pragma once

#include "model/gp/gp_evaluator.hpp"

namespace lgm {

/// A GP's workspace for one block. Its cost per row, in units of M^2 flops, is 2 for the loss (1 if folded) or 3 with
/// q's gradient; add 1 for the mean curvature B, 1 for theta's gradient, and 2 more for that under `collapsed`. `Real`
/// is the precision of the rows x M matrices.
template <class Real>
class GpPanel : public Panel {
 public:
  GpPanel(const GpEvaluator& evaluator, const GpOperands<Real>& operands);

  void forward(const Rows& rows, Marginals& out) final;
  /// The same at points that are already in the kernel's input space; see Inputs.
  void forward(const Matrix& inputs, Marginals& out);
  void backward(const RowSlopes& slopes, Sums sums) final;

 protected:
  /// Sets `features_` and the means. Returns the kernel matrix, with k(x, x) in its last column.
  const MatrixOf<Real>& compute_features(const Matrix& inputs, Vector& mean);
  void add_mean_gradient(const Vector& slope, Sums sums);
  /// `d_column(j)` gives the gradient in a column of the kernel matrix.
  void add_theta_gradient(const Vector& slope, const typename Gram<Real>::ColumnSource& d_column, Sums sums);

  const GpEvaluator& evaluator_;
  const GpShape& shape_;
  const GpOperands<Real>& operands_;
  Matrix inputs_;
  MatrixOf<Real> features_;
  Vector d_theta_;

 private:
  Gram<Real> gram_;
  MatrixOf<Real> work_;
  VectorOf<Real> of_rows_;
  VectorOf<Real> column_sums_;
  WeightedSquare<Real> weighted_square_;
};

/// The panel of `joint`, which factorises each block's covariance and so is always in double.
std::unique_ptr<Panel> make_joint_panel(const GpEvaluator& evaluator);

}  // namespace lgm
