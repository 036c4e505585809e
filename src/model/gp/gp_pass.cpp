#include "model/gp/gp_pass.hpp"

#include "core/linalg.hpp"
#include "model/gp/gp_panel.hpp"

namespace lgm {

InducingFactor factor_inducing(const GpShape& shape, const Vector& theta) {
  Gram gram(shape.kernel, shape.kernel_part(theta), false);
  const Matrix z = shape.inducing_part(theta);
  const Matrix& covariance = gram.forward(z, z);
  const double variance = shape.kernel.total_variance(shape.kernel_part(theta));
  for (double jitter = shape.jitter; jitter < 1e3; jitter = std::max(10 * jitter, 1e-12)) {
    Matrix jittered = covariance.leftCols(shape.inducing);
    jittered.diagonal().array() += jitter * variance;
    const Eigen::ArrayXd diagonal = jittered.diagonal();
    auto lower = cholesky(std::move(jittered));
    // A pivot at the level of rounding gives a factor, but not the factor of this matrix.
    if (lower && (lower->diagonal().array().square() > 1e-13 * diagonal).all()) {
      return {theta, invert_lower(std::move(*lower)), jitter};
    }
  }
  return {theta, Matrix(), kNaN};
}

GpPass::GpPass(const GpShape& shape, const Query& query, Point point, std::shared_ptr<const InducingFactor> factor)
    : shape_(shape),
      point_(std::move(point)),
      inducing_(shape.inducing_part(point_.theta)),
      factor_(std::move(factor)),
      carried_(query.carried),
      inverse_(factor_->inverse) {
  const Wants& wants = query.wants;
  const Objective objective = query.loss.objective;
  const Index size = shape.inducing;
  gradient_ = layout_.add(wants.q_gradient, size);
  curvature_ = layout_.add(wants.q_gradient, triangle_size(size));
  mean_curvature_ = layout_.add(wants.mean_curvature, triangle_size(size));
  const bool collapses = objective == Objective::collapsed || objective == Objective::joint;
  conditional_gap_ = layout_.add(wants.theta_gradient && collapses, triangle_size(size));
  theta_ = layout_.add(wants.theta_gradient, shape.theta_size());

  if (point_.family == Family::point) point_.root = Matrix::Zero(size, size);
  if (point_.family == Family::diagonal) point_.root = Matrix(point_.root.col(0).asDiagonal());
  if (!wants.theta_gradient || objective == Objective::joint) root_ = upper_root(point_.root);
  if (!wants.theta_gradient) return;
  excess_ = outer_square(point_.root);
  excess_.diagonal().array() -= 1;
  excess_inverse_ = excess_;
  multiply_triangular(Side::right, inverse_, Triangle::lower, Op::plain, excess_inverse_);
  kernel_weights_ = inverse_.transpose() * point_.mean;
}

std::unique_ptr<Panel> GpPass::make_panel() const { return std::make_unique<GpPanel>(*this); }

void GpPass::finish(ConstSpan totals, Evaluation& out) const {
  const Index size = shape_.inducing;
  out.gradient = as_vector(gradient_.of(totals));
  out.curvature = unpack_triangle(curvature_.of(totals), size);
  if (mean_curvature_) out.mean_curvature = unpack_triangle(mean_curvature_.of(totals), size);
  if (!theta_) return;
  out.theta_gradient = as_vector(theta_.of(totals));
  Matrix gap = conditional_gap_ ? unpack_triangle(conditional_gap_.of(totals), size) : Matrix::Zero(size, size);
  if (carried_ > 0) {
    // m = L^-1 u moves with L and with u.
    const Vector d_mean = out.gradient + carried_ * point_.mean;
    gap.noalias() += d_mean * point_.mean.transpose();
    add_carried_values(d_mean, out.theta_gradient);
  }
  add_inducing_gradient(out, std::move(gap), out.theta_gradient);
}

/// u is the present function at the moving inducing inputs, less the moving constant.
void GpPass::add_carried_values(const Vector& d_mean, Vector& d_theta) const {
  const Vector d_values = inverse_.transpose() * d_mean;
  d_theta[0] -= d_values.sum();
  Gram gram(shape_.kernel, shape_.kernel_part(point_.theta), true);
  Matrix& d_gram = gram.forward(inducing_, inducing_);
  d_gram.noalias() = kernel_weights_ * joined(d_values, Vector::Zero(1)).transpose();
  std::vector<double> unused(shape_.kernel.size);
  gram.backward(d_gram, unused, shape_.inducing_part(d_theta));
}

/// The gradient in k(Z, Z) is -L^-T C L^-1 / 2, where C mirrors the lower triangle of m (sum g a)' + (V - I) G + gap.
void GpPass::add_inducing_gradient(const Evaluation& at, Matrix lower_part, Vector& d_theta) const {
  constexpr Index kStrip = 64;
  const Index size = shape_.inducing;
  for (Index j = 0; j < size; j += kStrip) {
    const Index width = std::min(kStrip, size - j);
    auto strip = lower_part.block(j, j, size - j, width);
    multiply(excess_.bottomRows(size - j), Op::plain, at.curvature.middleCols(j, width), Op::plain, strip, 1);
    strip.noalias() += point_.mean.tail(size - j) * at.gradient.segment(j, width).transpose();
  }
  Matrix d_gram = Matrix::Zero(size, size + 1);
  auto d_covariance = d_gram.leftCols(size);
  d_covariance = -lower_part / 2;
  mirror_lower(d_covariance);
  multiply_triangular(Side::right, inverse_, Triangle::lower, Op::plain, d_covariance);
  multiply_triangular(Side::left, inverse_, Triangle::lower, Op::transposed, d_covariance);

  const Span d_kernel = shape_.kernel_part(d_theta);
  Matrix d_z = Matrix::Zero(size, inducing_.cols());
  Gram gram(shape_.kernel, shape_.kernel_part(point_.theta), true);
  gram.forward(inducing_, inducing_);
  gram.backward(d_gram, d_kernel, d_z);
  shape_.inducing_part(d_theta) += 2 * d_z;  // Z is both arguments.
  for (std::size_t term = 0; term < shape_.kernel.terms.size(); ++term) {
    d_kernel[term] += d_covariance.trace() * factor_->jitter * std::exp(shape_.kernel_part(point_.theta)[term]);
  }
}

}  // namespace lgm
