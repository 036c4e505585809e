#include "core/linalg.hpp"
#include "model/gp/gp_panel.hpp"

namespace lgm {

class JointPanel final : public GpPanel<double> {
 public:
  explicit JointPanel(const GpEvaluator& evaluator) : GpPanel(evaluator, evaluator.operands_) {}
  void joint(const Rows& rows, const Vector& targets, double noise, RowSlopes& out, Sums sums) override;
};

/// With C = k(X, X) - AA' + noise I and r = y - Am, twice the loss is
/// n log 2 pi + log det C + r'C^-1 r + tr(V A'C^-1 A).
void JointPanel::joint(const Rows& rows, const Vector& targets, double noise, RowSlopes& out, Sums sums) {
  const Index count = rows.count();
  const Index size = shape_.inducing;
  Vector residual;
  shape_.inputs.fill(rows, inputs_);
  compute_features(inputs_, residual);
  residual = targets - residual;
  Gram<double> block_gram(shape_.kernel, shape_.kernel_part(evaluator_.theta_at_), bool(evaluator_.theta_));
  Matrix covariance = block_gram.forward(inputs_, inputs_).leftCols(count) - outer_square(features_);
  covariance.diagonal().array() += noise;
  auto lower = cholesky(std::move(covariance));
  out.loss = kInfinity;
  out.slope.setZero(count);
  if (!lower) return;

  out.slope = -solve_from_cholesky(*lower, residual);
  const Matrix solved = solve_from_cholesky(*lower, features_);  // C^-1 A
  const Matrix curvature = inner_product(features_, solved);
  out.loss = lower->diagonal().array().log().sum() +
             (static_cast<double>(count) * kLogTwoPi - out.slope.dot(residual) +
              operands_.cov_factor.cwiseProduct(product(curvature, operands_.cov_factor)).sum()) /
                 2;
  if (!evaluator_.gradient_) return;
  add_mean_gradient(features_, out.slope, sums);
  add_triangle(evaluator_.curvature_.of(sums), size, curvature);
  if (evaluator_.mean_curvature_) add_triangle(evaluator_.mean_curvature_.of(sums), size, curvature);
  if (!evaluator_.theta_) return;

  Matrix d_block = Matrix::Zero(count, count + 1);
  auto d_covariance = d_block.leftCols(count);
  d_covariance = invert_from_cholesky(std::move(*lower)) - outer_square(product(solved, operands_.cov_factor));
  d_covariance = (d_covariance - out.slope * out.slope.transpose()) / 2;
  out.d_parameters[0] = noise * d_covariance.trace();
  d_theta_.setZero(shape_.theta_size());
  Matrix d_inputs = Matrix::Zero(count, inputs_.cols());
  block_gram.backward(d_block, shape_.kernel_part(d_theta_), d_inputs);

  Matrix gap = solved - 2 * product(d_covariance, features_);
  add_triangle(evaluator_.conditional_gap_.of(sums), size, inner_product(features_, gap));
  multiply_panel<double>(gap, operands_.inverse, Shape::lower, gap);
  Matrix d_gram = Matrix::Zero(count, size + 1);
  d_gram.leftCols(size) =
      out.slope * operands_.kernel_weights.transpose() + product(solved, operands_.excess_inverse) + gap;
  add_theta_gradient(out.slope, [&](Index j) { return &d_gram(0, j); });
  add_each(evaluator_.theta_.of(sums), entries(d_theta_));
}

std::unique_ptr<Panel> make_joint_panel(const GpEvaluator& evaluator) {
  return std::make_unique<JointPanel>(evaluator);
}

}  // namespace lgm
