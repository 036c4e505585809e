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
  Index begin_block(Index rows) final;
  void end_block(Sums sums) final;

 protected:
  /// Sets `features_` and the means. Returns the kernel matrix, with k(x, x) in its last column.
  const MatrixOf<Real>& compute_features(const Matrix& inputs, Vector& mean);
  void add_mean_gradient(const MatrixOf<Real>& features, const Vector& slope, Sums sums);
  /// Adds to `d_theta_`. `d_column(j)` gives the gradient in a column of the kernel matrix.
  void add_theta_gradient(const Vector& slope, const typename Gram<Real>::ColumnSource& d_column);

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
  // q's gradient and curvatures are summed once for a whole block, from the features and the weights that `backward`
  // keeps.
  MatrixOf<Real> block_features_;
  Matrix block_weights_;  ///< Its columns are for G, B, the gap and the gradient.
  Index rows_kept_ = 0;
  WeightedSquare<Real> weighted_square_;
};

/// The panel of `joint`, which factorises each block's covariance and so is always in double.
std::unique_ptr<Panel> make_joint_panel(const GpEvaluator& evaluator);

}  // namespace lgm
