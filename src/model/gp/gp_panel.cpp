#include "model/gp/gp_panel.hpp"

#include "core/linalg.hpp"

namespace lgm {

GpPanel::GpPanel(const GpPass& pass)
    : pass_(pass),
      shape_(pass.shape_),
      gram_(shape_.kernel, shape_.kernel_part(pass.point_.theta), bool(pass.theta_)) {}

const Matrix& GpPanel::compute_features(const Rows& rows, Vector& mean) {
  shape_.inputs.fill(rows, inputs_);
  const Matrix& gram = gram_.forward(inputs_, pass_.inducing_);
  features_ = gram.leftCols(shape_.inducing);
  multiply_triangular(Side::right, pass_.inverse_, Triangle::lower, Op::transposed, features_);
  mean.resize(rows.count());
  multiply_vector(features_, Op::plain, pass_.point_.mean.data(), mean.data());
  mean.array() += pass_.point_.theta[0];
  return gram;
}

void GpPanel::forward(const Rows& rows, Marginals& out) {
  const Index size = shape_.inducing;
  const Matrix& gram = compute_features(rows, out.mean);
  row_dots(features_, features_, norms_);
  out.conditional = (gram.col(size) - norms_).cwiseMax(0);
  if (pass_.theta_) {
    // One product gives both a'(V - I) a and most of the gradient in K.
    work_.resize(rows.count(), size + 1);
    multiply(features_, Op::plain, pass_.excess_inverse_, Op::plain, work_.leftCols(size));
    row_dots(work_.leftCols(size), gram.leftCols(size), out.variance);
    out.variance = (out.variance + norms_).cwiseMax(0);
  } else {
    work_ = features_;
    multiply_triangular(Side::right, pass_.root_, Triangle::upper, Op::plain, work_);
    row_dots(work_, work_, out.variance);
  }
}

void GpPanel::add_mean_gradient(const Vector& slope, Sums sums) {
  column_sums_.resize(shape_.inducing);
  multiply_vector(features_, Op::transposed, slope.data(), column_sums_.data());
  add_each(pass_.gradient_.of(sums), entries(column_sums_));
}

void GpPanel::add_theta_gradient(const Vector& slope, Sums sums) {
  d_theta_[0] = slope.sum();
  gram_.backward(work_, shape_.kernel_part(d_theta_), shape_.inducing_part(d_theta_));
  add_each(pass_.theta_.of(sums), entries(d_theta_));
}

void GpPanel::backward(const RowSlopes& slopes, Sums sums) {
  const Index size = shape_.inducing;
  add_mean_gradient(slopes.slope, sums);
  add_triangle(pass_.curvature_.of(sums), size, weighted_square_(features_, slopes.lambda));
  if (pass_.mean_curvature_) {
    add_triangle(pass_.mean_curvature_.of(sums), size, weighted_square_(features_, slopes.curvature));
  }
  if (!pass_.theta_) return;

  for (Index j = 0; j < size; ++j) {
    simd::each(work_.rows(),
               [out = &work_(0, j), g = slopes.slope.data(), lambda = slopes.lambda.data(),
                weight = pass_.kernel_weights_[j]](Index i) { out[i] = g[i] * weight + lambda[i] * out[i]; });
  }
  work_.col(size) = slopes.d_conditional;
  if (pass_.conditional_gap_) {
    norms_ = slopes.lambda - 2 * slopes.d_conditional;
    add_triangle(pass_.conditional_gap_.of(sums), size, weighted_square_(features_, norms_));
    multiply_triangular(Side::right, pass_.inverse_, Triangle::lower, Op::plain, features_);
    work_.leftCols(size) += norms_.asDiagonal() * features_;
  }
  d_theta_.setZero(shape_.theta_size());
  add_theta_gradient(slopes.slope, sums);
}

/// With C = k(X, X) - AA' + noise I and r = y - Am, the loss is [n log 2 pi + log det C + r'C^-1 r + tr(V A'C^-1 A)]
/// / 2.
void GpPanel::joint(const Rows& rows, const Vector& targets, double noise, RowSlopes& out, Sums sums) {
  const Index count = rows.count();
  const Index size = shape_.inducing;
  Vector residual;
  compute_features(rows, residual);
  residual = targets - residual;
  Gram block_gram(shape_.kernel, shape_.kernel_part(pass_.point_.theta), bool(pass_.theta_));
  Matrix covariance = block_gram.forward(inputs_, inputs_).leftCols(count) - outer_square(features_);
  covariance.diagonal().array() += noise;
  auto lower = cholesky(std::move(covariance));
  out.loss = kInfinity;
  out.slope.setZero(count);
  if (!lower) return;

  out.slope = -solve_from_cholesky(*lower, residual);
  const Matrix solved = solve_from_cholesky(*lower, features_);  // C^-1 A
  const Matrix curvature = inner_product(features_, solved);
  out.loss = lower->diagonal().array().log().sum() + (static_cast<double>(count) * kLogTwoPi - out.slope.dot(residual) +
                                                      pass_.root_.cwiseProduct(product(curvature, pass_.root_)).sum()) /
                                                         2;
  if (!pass_.gradient_) return;
  add_mean_gradient(out.slope, sums);
  add_triangle(pass_.curvature_.of(sums), size, curvature);
  if (pass_.mean_curvature_) add_triangle(pass_.mean_curvature_.of(sums), size, curvature);
  if (!pass_.theta_) return;

  Matrix d_block = Matrix::Zero(count, count + 1);
  auto d_covariance = d_block.leftCols(count);
  d_covariance = invert_from_cholesky(std::move(*lower)) - outer_square(product(solved, pass_.root_));
  d_covariance = (d_covariance - out.slope * out.slope.transpose()) / 2;
  out.d_parameters[0] = noise * d_covariance.trace();
  d_theta_.setZero(shape_.theta_size());
  Matrix d_inputs = Matrix::Zero(count, inputs_.cols());
  block_gram.backward(d_block, shape_.kernel_part(d_theta_), d_inputs);

  Matrix gap = solved - 2 * product(d_covariance, features_);
  add_triangle(pass_.conditional_gap_.of(sums), size, inner_product(features_, gap));
  multiply_triangular(Side::right, pass_.inverse_, Triangle::lower, Op::plain, gap);
  work_.setZero(count, size + 1);
  work_.leftCols(size) = out.slope * pass_.kernel_weights_.transpose() + product(solved, pass_.excess_inverse_) + gap;
  add_theta_gradient(out.slope, sums);
}

}  // namespace lgm
