#include "model/gp/gp_evaluator.hpp"

#include "core/linalg.hpp"
#include "model/gp/gp_panel.hpp"

namespace lgm {

InducingFactor factor_inducing(const GpShape& shape, const Vector& theta) {
  Gram<double> gram(shape.kernel, shape.kernel_part(theta), false);
  const Matrix z = shape.inducing_part(theta);
  const Matrix& covariance = gram.forward(z, z);
  const double variance = shape.kernel.total_variance(shape.kernel_part(theta));
  for (double jitter = shape.jitter; jitter < 1e3; jitter = std::max(10 * jitter, 1e-12)) {
    Matrix jittered = covariance.leftCols(shape.inducing);
    jittered.diagonal().array() += jitter * variance;
    const Eigen::ArrayXd diagonal = jittered.diagonal();
    auto lower = cholesky(std::move(jittered));
    // Reject a pivot as small as the rounding error: the factorisation succeeds, but its result is meaningless.
    if (lower && (lower->diagonal().array().square() > 1e-13 * diagonal).all()) {
      return {theta, invert_lower(std::move(*lower)), jitter};
    }
  }
  return {theta, Matrix(), kNaN};
}

GpEvaluator::GpEvaluator(const GpShape& shape, const Query& query, Point point,
                         std::shared_ptr<const InducingFactor> factor)
    : shape_(shape),
      point_(std::move(point)),
      inducing_(shape.inducing_part(point_.theta)),
      factor_(std::move(factor)),
      transport_weight_(query.transport_weight),
      objective_(query.loss.objective),
      operands_{factor_->inverse.transpose(), point_.mean, factor_->inverse.transpose() * point_.mean} {
  const Index size = shape.inducing;
  gradient_ = layout_.add(query.wants_q_gradient(), size);
  curvature_ = layout_.add(query.wants_q_gradient(), triangle_size(size));
  mean_curvature_ = layout_.add(query.with_mean_curvature, triangle_size(size));
  const bool collapses = objective_ == Objective::collapsed || objective_ == Objective::joint;
  conditional_gap_ = layout_.add(query.wants_theta_gradient() && collapses, triangle_size(size));
  theta_ = layout_.add(query.wants_theta_gradient(), shape.theta_size());

  if (point_.form == CovarianceForm::point) point_.cov_factor = Matrix::Zero(size, size);
  if (point_.form == CovarianceForm::diagonal) point_.cov_factor = Matrix(point_.cov_factor.col(0).asDiagonal());
  is_folded_ = query.output == Output::total_variance && fold();
  if (is_folded_) return;
  if (!query.wants_theta_gradient() || objective_ == Objective::joint)
    operands_.cov_factor = upper_factor(point_.cov_factor);
  if (!query.wants_theta_gradient()) return;
  excess_ = outer_square(point_.cov_factor);
  excess_.diagonal().array() -= 1;
  operands_.excess_inverse.resize(size, size);
  multiply_panel<double>(excess_, factor_->inverse, Shape::lower, operands_.excess_inverse);
  if (conditional_gap_) operands_.inverse = factor_->inverse;
}

bool GpEvaluator::fold() {
  constexpr double kSlack = 1e-13;  // Keeps I - V positive definite where no row informs q, so V = I.
  Matrix reversed = -outer_square(point_.cov_factor).reverse();
  reversed.diagonal().array() += 1 + kSlack;
  const auto lower = cholesky(std::move(reversed));
  if (lower)
    multiply_panel<double>(operands_.to_features, Matrix(lower->reverse()), Shape::upper, operands_.to_features);
  return lower.has_value();
}

std::unique_ptr<Panel> GpEvaluator::make_panel() const {
  if (objective_ == Objective::joint) return make_joint_panel(*this);
  if (single_) return std::make_unique<GpPanel<float>>(*this, *single_);
  return std::make_unique<GpPanel<double>>(*this, operands_);
}

/// Measures the error of single precision at points near the last inducing inputs, where the variances cancel most.
/// Every rank gets the same answer, so no communication is needed.
bool GpEvaluator::try_single(double resolution) {
  constexpr Index kProbes = 16;
  constexpr double kMostError = 1e-3;
  if (objective_ == Objective::joint) return false;
  const auto& [to_features, mean, kernel_weights, cov_factor, excess_inverse, inverse] = operands_;
  GpOperands<float> rounded{to_features.cast<float>(), mean.cast<float>(),           kernel_weights.cast<float>(),
                            cov_factor.cast<float>(),  excess_inverse.cast<float>(), inverse.cast<float>()};
  const Vector aside = 0.1 * shape_.kernel.resolution(shape_.kernel_part(point_.theta), shape_.inputs);
  const Matrix probes = inducing_.bottomRows(std::min(kProbes, shape_.inducing)).rowwise() + aside.transpose();
  Marginals exact;
  Marginals found;
  GpPanel<double>(*this, operands_).forward(probes, exact);
  GpPanel<float>(*this, rounded).forward(probes, found);
  // Variance that is integrated inside the logarithm smooths the likelihood, so larger errors are harmless.
  Eigen::ArrayXd scale = Eigen::ArrayXd::Constant(probes.rows(), resolution);
  if (objective_ != Objective::elbo) scale += exact.conditional.array();
  if (is_predictive(objective_)) scale += exact.variance.array();
  const Vector error = (found.variance - exact.variance).cwiseAbs() +
                       (found.conditional - exact.conditional).cwiseAbs() + (found.mean - exact.mean).cwiseAbs2();
  const double in_loss = (error.array() / (2 * scale)).mean();
  if (!(in_loss < kMostError)) return false;
  single_ = std::move(rounded);
  single_error_ = in_loss;
  return true;
}

void GpEvaluator::finish(ConstSpan totals, Evaluation& out) const {
  const Index size = shape_.inducing;
  out.rounding = 10 * single_error_ * std::sqrt(out.rows);
  out.gradient = as_vector(gradient_.of(totals));
  out.curvature = Curvature::from_dense(unpack_triangle(curvature_.of(totals), size));
  if (mean_curvature_) out.mean_curvature = Curvature::from_dense(unpack_triangle(mean_curvature_.of(totals), size));
  if (!theta_) return;
  out.theta_gradient = as_vector(theta_.of(totals));
  Matrix gap = conditional_gap_ ? unpack_triangle(conditional_gap_.of(totals), size) : Matrix::Zero(size, size);
  Gram<double> gram(shape_.kernel, shape_.kernel_part(point_.theta), true);
  gram.forward(inducing_, inducing_);
  if (transport_weight_ > 0) {
    // m = L^-1 u moves with L and with u.
    const Vector d_mean = out.gradient + transport_weight_ * point_.mean;
    gap.noalias() += d_mean * point_.mean.transpose();
    add_transport_gradient(d_mean, gram, out.theta_gradient);
  }
  add_inducing_gradient(out, std::move(gap), gram, out.theta_gradient);
}

/// Adds the gradient in theta through u: the current mean of f at the moving inducing inputs, minus the constant mean.
void GpEvaluator::add_transport_gradient(const Vector& d_mean, Gram<double> gram, Vector& d_theta) const {
  const Vector d_values = operands_.to_features * d_mean;
  shape_.mean_part(d_theta) -= d_values.sum();
  Vector column;
  const auto d_column = [&](Index j) {
    return (column = operands_.kernel_weights * (j < d_values.size() ? d_values[j] : 0)).data();
  };
  std::vector<double> unused(shape_.kernel.size);
  gram.backward(d_column, unused, shape_.inducing_part(d_theta));
}

/// The gradient in k(Z, Z) is -L^-T C L^-1 / 2, where C mirrors the lower triangle of m (sum g a)' + (V - I) G + gap.
void GpEvaluator::add_inducing_gradient(const Evaluation& at, Matrix lower_part, Gram<double>& gram,
                                        Vector& d_theta) const {
  constexpr Index kStrip = 64;
  const Index size = shape_.inducing;
  for (Index j = 0; j < size; j += kStrip) {
    const Index width = std::min(kStrip, size - j);
    auto strip = lower_part.block(j, j, size - j, width);
    multiply(excess_.bottomRows(size - j), Op::plain, at.curvature.dense().middleCols(j, width), Op::plain, strip, 1);
    strip.noalias() += point_.mean.tail(size - j) * at.gradient.segment(j, width).transpose();
  }
  Matrix d_gram = Matrix::Zero(size, size + 1);
  auto d_covariance = d_gram.leftCols(size);
  d_covariance = -lower_part / 2;
  mirror_lower(d_covariance);
  multiply_panel<double>(d_covariance, factor_->inverse, Shape::lower, d_covariance);
  multiply_into_triangle(factor_->inverse, Op::transposed, Triangle::lower, d_covariance);
  mirror_lower(d_covariance);

  const Span d_kernel = shape_.kernel_part(d_theta);
  Matrix d_z = Matrix::Zero(size, inducing_.cols());
  gram.backward(d_gram, d_kernel, d_z);
  shape_.inducing_part(d_theta) += 2 * d_z;  // Z is both arguments.
  for (std::size_t term = 0; term < shape_.kernel.terms.size(); ++term) {
    d_kernel[term] += d_covariance.trace() * factor_->jitter * std::exp(shape_.kernel_part(point_.theta)[term]);
  }
}

}  // namespace lgm
