#pragma once

#include "model/gp/gp_evaluator.hpp"

namespace lgm {

/// GpPanel for several functions. They share the kernel matrix and the features, and the rest of the work is repeated
/// for each block of q.
template <class Real>
class BlockPanel final : public Panel {
 public:
  BlockPanel(const GpEvaluator& evaluator, const GpOperands<Real>& operands);

  void forward(const Rows& rows, Marginals& out) override;
  void forward(const Matrix& inputs, VectorMarginals& out);
  void backward(const RowSlopes& slopes, Sums sums) override;
  Index begin_block(Index rows) override;
  void end_block(Sums sums) override;

 private:
  [[nodiscard]] Eigen::Map<const MatrixOf<Real>> by_function(const VectorOf<Real>& parts) const {
    return {parts.data(), shape_.inducing, shape_.functions};
  }

  const GpEvaluator& evaluator_;
  const GpShape& shape_;
  const GpOperands<Real>& operands_;
  Gram<Real> gram_;
  Matrix inputs_;
  MatrixOf<Real> features_;
  std::vector<MatrixOf<Real>> work_;  ///< Theta's gradient needs one for each function.
  Vector d_theta_;
  // These are kept for a whole block of rows.
  MatrixOf<Real> block_features_;
  VectorSlopes block_slopes_;
  Index rows_kept_ = 0;
  WeightedSquare<Real> weighted_square_;
};

}  // namespace lgm
