#include "model/gp/gp_evaluator.hpp"

#include "core/linalg.hpp"
#include "core/tiles.hpp"
#include "model/gp/block_panel.hpp"
#include "model/gp/gp_panel.hpp"
#include "model/gp/gp_tiles.hpp"

namespace lgm {

InducingFactor factor_inducing(const GpShape& shape, const Vector& theta) {
  const double variance = shape.kernel.total_variance(shape.kernel_part(theta));
  for (double jitter = shape.jitter; jitter < 1e3; jitter = std::max(10 * jitter, 1e-12)) {
    Matrix covariance = inducing_covariance(shape, theta);
    covariance.diagonal().array() += jitter * variance;
    const Eigen::ArrayXd diagonal = covariance.diagonal();
    auto lower = cholesky(std::move(covariance));
    // Reject a pivot as small as the rounding error: the factorisation succeeds, but its result is meaningless.
    const double least_pivot = shape.covers_inputs && jitter > 0 ? std::min(1e-13, jitter / 2) : 1e-13;
    if (lower && (lower->diagonal().array().square() > least_pivot * diagonal).all()) {
      return {theta, invert_lower(std::move(*lower)), jitter};
    }
  }
  return {theta, Matrix(), kNaN};
}

GpEvaluator::GpEvaluator(const GpShape& shape, const Query& query, const Vector& theta)
    : shape_(shape),
      theta_at_(theta),
      inducing_(shape.inducing_part(theta)),
      transport_weight_(query.transport_weight),
      objective_(query.loss.objective) {
  const Index size = shape.inducing;
  gradient_ = layout_.add(query.wants_q_gradient(), shape.functions * size);
  curvature_ = layout_.add(query.wants_q_gradient(), shape.functions * triangle_size(size));
  mean_curvature_ = layout_.add(query.with_mean_curvature, shape.functions * triangle_size(size));
  const bool collapses = objective_ == Objective::collapsed || objective_ == Objective::joint;
  conditional_gap_ = layout_.add(query.wants_theta_gradient() && collapses, triangle_size(size));
  theta_ = layout_.add(query.wants_theta_gradient(), shape.theta_size());
}

GpEvaluator::GpEvaluator(const GpShape& shape, const Query& query, const Point& point,
                         std::shared_ptr<const InducingFactor> factor)
    : GpEvaluator(shape, query, point.theta) {
  factor_ = std::move(factor);
  const Index size = shape.inducing;
  operands_ = {transposed(factor_->inverse), point.mean,
               times_each(factor_->inverse.transpose(), point.mean).reshaped()};
  Matrix widened;
  if (point.form == CovarianceForm::point) widened = Matrix::Zero(size, size);
  if (point.form == CovarianceForm::diagonal) widened = point.cov_factor.col(0).asDiagonal();
  const Matrix& cov_factor = point.form == CovarianceForm::full ? point.cov_factor : widened;
  // The slack of a fold would swamp the variance that a fit without noise leaves.
  is_folded_ = query.output == Output::total_variance && !shape.is_exact && shape.functions == 1 && fold(cov_factor);
  if (is_folded_) return;
  Matrix upper = with_blocks_changed(in_tiles(cov_factor), upper_factor);
  if (!query.wants_theta_gradient()) {
    operands_.cov_factor = std::move(upper);
    return;
  }
  cov_factor_ = std::move(upper);
  if (objective_ == Objective::joint) operands_.cov_factor = cov_factor_;
  operands_.excess_inverse.resizeLike(cov_factor_);
  for (Index k = 0; k < shape.functions; ++k)
    excess_times_inverse(block_of(cov_factor_, k), factor_->inverse, block_of(operands_.excess_inverse, k));
  if (conditional_gap_) operands_.inverse = factor_->inverse;
}

GpEvaluator::GpEvaluator(const GpShape& shape, const Query& query, const Vector& theta, const Record& prepared)
    : GpEvaluator(shape, query, theta) {
  operands_ = from_record<GpOperands<double>>(prepared);
  if (conditional_gap_) operands_.inverse = transposed(operands_.to_features);
  is_folded_ = prepared.integer("is_folded") != 0;
  if (prepared.integer("is_single") != 0) single_ = rounded_operands();
}

Record GpEvaluator::prepared() const {
  return to_record(operands_).set("is_folded", Index{is_folded_ ? 1 : 0}).set("is_single", Index{single_ ? 1 : 0});
}

GpOperands<float> GpEvaluator::rounded_operands() const {
  const auto rounded = [](const Matrix& matrix) { return in_tiles(matrix.cast<float>()); };
  const auto& [to_features, mean, kernel_weights, cov_factor, excess_inverse, inverse] = operands_;
  return {rounded(to_features), mean.cast<float>(),      kernel_weights.cast<float>(),
          rounded(cov_factor),  rounded(excess_inverse), rounded(inverse)};
}

bool GpEvaluator::fold(const Matrix& cov_factor) {
  constexpr double kSlack = 1e-13;  // Keeps I - V positive definite where no row informs q, so V = I.
  Matrix reversed = -outer_square(cov_factor).reverse();
  reversed.diagonal().array() += 1 + kSlack;
  const auto lower = cholesky(std::move(reversed));
  if (lower)
    multiply_panel<double>(operands_.to_features, Matrix(lower->reverse()), Shape::upper, operands_.to_features);
  return lower.has_value();
}

std::unique_ptr<Panel> GpEvaluator::make_panel() const {
  if (objective_ == Objective::joint) return make_joint_panel(*this);
  if (shape_.functions > 1 && single_) return std::make_unique<BlockPanel<float>>(*this, *single_);
  if (shape_.functions > 1) return std::make_unique<BlockPanel<double>>(*this, operands_);
  if (single_) return std::make_unique<GpPanel<float>>(*this, *single_);
  return std::make_unique<GpPanel<double>>(*this, operands_);
}

/// Several functions are laid end to end.
template <class Real>
Marginals GpEvaluator::marginals_at(const GpOperands<Real>& operands, const Matrix& inputs) const {
  Marginals out;
  if (shape_.functions == 1) {
    GpPanel<Real>(*this, operands).forward(inputs, out);
    return out;
  }
  BlockPanel<Real>(*this, operands).forward(inputs, out.several);
  return {out.several.means.reshaped(), out.several.covariances.reshaped(), Vector::Zero(out.several.means.size())};
}

/// Measures the error of single precision at points near the last inducing inputs, where the variances cancel most.
bool GpEvaluator::try_single(double resolution) {
  constexpr Index kProbes = 16;
  constexpr double kMostError = 1e-3;
  if (objective_ == Objective::joint) return false;
  GpOperands<float> rounded = rounded_operands();
  const Vector aside = 0.1 * shape_.kernel.resolution(shape_.kernel_part(theta_at_), shape_.inputs);
  const Matrix probes = inducing_.bottomRows(std::min(kProbes, shape_.inducing)).rowwise() + aside.transpose();
  const Marginals exact = marginals_at(operands_, probes);
  const Marginals found = marginals_at(rounded, probes);
  // Variance that is integrated inside the logarithm smooths the likelihood, so larger errors are harmless.
  Eigen::ArrayXd scale = Eigen::ArrayXd::Constant(exact.mean.size(), resolution);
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
  const auto unpacked = [&](Part part) {
    if (shape_.functions == 1) return Curvature::from_dense(unpack_triangle(part.of(totals), size));
    Matrix blocks(size, shape_.functions * size);
    for (Index k = 0; k < shape_.functions; ++k)
      block_of(blocks, k) = unpack_triangle(part.of(totals).subspan(k * triangle_size(size)), size);
    return Curvature::from_dense(std::move(blocks));
  };
  out.curvature = unpacked(curvature_);
  // A row's variance is rounded relative to k(x, x) = |a|^2, which shows in the loss where there is almost no noise.
  constexpr double kVarianceRounding = 1e-15;
  if (shape_.covers_inputs) out.rounding += kVarianceRounding * std::abs(out.curvature.trace());
  if (mean_curvature_) out.mean_curvature = unpacked(mean_curvature_);
  if (!theta_) return;
  out.theta_gradient = as_vector(theta_.of(totals));
  add_inducing_gradient(half_covariance_gradient(totals, out), out);
}

/// The gradient in k(Z, Z) is -L^-T C L^-1 / 2, where C mirrors the lower triangle of m (sum g a)' + (V - I) G + gap.
/// Under transport, m = L^-1 u moves with L, which adds (the gradient in m) m' to that. C is a sum over the functions.
/// With -C / 2 = T + T' for a lower triangular T, this returns L^-T T L^-1.
Matrix GpEvaluator::half_covariance_gradient(ConstSpan totals, const Evaluation& at) const {
  const Index size = shape_.inducing;
  const Vector& mean = operands_.mean;
  const Vector d_mean = at.gradient + transport_weight_ * mean;
  Matrix lower = conditional_gap_ ? unpack_triangle(conditional_gap_.of(totals), size) : Matrix::Zero(size, size);
  for (Index k = 0; k < shape_.functions; ++k)
    add_excess_times(block_of(cov_factor_, k), block_of(at.curvature.dense(), k), lower);
  each_tile(size, [&](Index left, Index count) {
    for (Index j = left; j < left + count; ++j) {
      auto column = lower.col(j).tail(size - j);
      for (Index first = j; first < mean.size(); first += size) {
        const double transported = transport_weight_ > 0 ? mean[first] : 0;
        column += at.gradient[first] * mean.segment(first, size - j) + transported * d_mean.segment(first, size - j);
      }
      column /= -2;
      column[0] /= 2;
    }
  });
  return unwhitened(factor_->inverse, lower);
}

/// Under transport theta also acts through u, which is the present mean of f at the moving inducing inputs, less the
/// constant mean.
void GpEvaluator::add_inducing_gradient(const Matrix& half, Evaluation& at) const {
  Matrix d_values(0, 1);
  if (transport_weight_ > 0)
    d_values = times_each(operands_.to_features, at.gradient + transport_weight_ * operands_.mean);
  shape_.mean_part(at.theta_gradient) -= d_values.col(0).sum();
  const Eigen::Map<const Matrix> kernel_weights(operands_.kernel_weights.data(), shape_.inducing, shape_.functions);
  add_covariance_gradient(shape_, theta_at_, half, kernel_weights, d_values, at.theta_gradient);
  const ConstSpan parameters = shape_.kernel_part(theta_at_);
  const Span d_kernel = shape_.kernel_part(at.theta_gradient);
  for (std::size_t term = 0; term < shape_.kernel.terms.size(); ++term)
    d_kernel[term] += 2 * half.trace() * factor_->jitter * std::exp(parameters[term]);
}

}  // namespace lgm
