#include "model/gp/gp_panel.hpp"

#include "core/linalg.hpp"

namespace lgm {

template <class Real>
GpPanel<Real>::GpPanel(const GpEvaluator& evaluator, const GpOperands<Real>& operands)
    : evaluator_(evaluator),
      shape_(evaluator.shape_),
      operands_(operands),
      gram_(shape_.kernel, shape_.kernel_part(evaluator.theta_at_), bool(evaluator.theta_)) {}

template <class Real>
const MatrixOf<Real>& GpPanel<Real>::compute_features(const Matrix& inputs, Vector& mean) {
  const MatrixOf<Real>& gram = gram_.forward(inputs, evaluator_.inducing_);
  features_.resize(inputs.rows(), shape_.inducing);
  multiply_panel<Real>(gram.leftCols(shape_.inducing), operands_.to_features, Shape::upper, features_);
  of_rows_.resize(inputs.rows());
  if (evaluator_.is_folded_) {
    multiply_vector(gram.leftCols(shape_.inducing), Op::plain, operands_.kernel_weights.data(), of_rows_.data());
  } else {
    multiply_vector(features_, Op::plain, operands_.mean.data(), of_rows_.data());
  }
  mean = of_rows_.template cast<double>().array() + shape_.mean_part(evaluator_.theta_at_);
  return gram;
}

template <class Real>
void GpPanel<Real>::forward(const Rows& rows, Marginals& out) {
  shape_.inputs.fill(rows, inputs_);
  forward(inputs_, out);
}

template <class Real>
void GpPanel<Real>::forward(const Matrix& inputs, Marginals& out) {
  const simd::SubnormalsOff<Real> guard;
  const MatrixOf<Real>& gram = compute_features(inputs, out.mean);
  const auto dots = [&](const MatrixOf<Real>& a, const MatrixOf<Real>& b) -> Vector {
    row_dots(a, b, of_rows_);
    return of_rows_.template cast<double>();
  };
  const Vector norms = dots(features_, features_);
  out.conditional = (gram.template rightCols<1>().template cast<double>() - norms).cwiseMax(0);
  if (evaluator_.is_folded_) {
    out.variance.setZero(inputs.rows());
  } else if (evaluator_.theta_) {
    // One product gives both a'(V - I) a and most of the gradient in K.
    work_.resizeLike(features_);
    multiply_panel<Real>(features_, operands_.excess_inverse, Shape::full, work_);
    out.variance = (dots(work_, gram) + norms).cwiseMax(0);
  } else {
    MatrixOf<Real>& spread = evaluator_.gradient_ ? work_ : features_;
    spread.resizeLike(features_);
    multiply_panel<Real>(features_, operands_.cov_factor, Shape::upper, spread);
    out.variance = dots(spread, spread);
  }
}

template <class Real>
void GpPanel<Real>::add_mean_gradient(const MatrixOf<Real>& features, const Vector& slope, Sums sums) {
  column_sums_.resize(shape_.inducing);
  of_rows_ = slope.cast<Real>();
  multiply_vector(features, Op::transposed, of_rows_.data(), column_sums_.data());
  add_each(evaluator_.gradient_.of(sums), entries(column_sums_));
}

template <class Real>
void GpPanel<Real>::add_theta_gradient(const Vector& slope, const typename Gram<Real>::ColumnSource& d_column) {
  shape_.mean_part(d_theta_) += slope.sum();
  gram_.backward(d_column, shape_.kernel_part(d_theta_), shape_.inducing_part(d_theta_));
}

template <class Real>
void GpPanel<Real>::backward(const RowSlopes& slopes, Sums /*sums*/) {
  const simd::SubnormalsOff<Real> guard;
  const Index size = shape_.inducing;
  const Index first = std::exchange(rows_kept_, rows_kept_ + features_.rows());
  block_features_.middleRows(first, features_.rows()) = features_;
  auto weights = block_weights_.middleRows(first, features_.rows());
  weights.col(0) = slopes.lambda;
  weights.col(3) = slopes.slope;
  if (evaluator_.mean_curvature_) weights.col(1) = slopes.curvature;
  if (!evaluator_.theta_) return;

  VectorOf<Real> gap;
  if (evaluator_.conditional_gap_) {
    weights.col(2) = slopes.lambda - 2 * slopes.d_conditional;
    multiply_panel<Real>(features_, operands_.inverse, Shape::lower, features_);
    gap = weights.col(2).template cast<Real>();
  }
  const VectorOf<Real> slope = slopes.slope.cast<Real>();
  const VectorOf<Real> lambda = slopes.lambda.cast<Real>();
  const auto d_column = [&](Index j) {
    if (j == size) return (of_rows_ = slopes.d_conditional.cast<Real>()).data();
    Real* out = of_rows_.data();
    simd::each(slope.size(),
               [out, g = slope.data(), scale = lambda.data(), work = &work_(0, j),
                weight = operands_.kernel_weights[j]](Index i) { out[i] = g[i] * weight + scale[i] * work[i]; });
    simd::each(gap.size(),
               [out, scale = gap.data(), solved = &features_(0, j)](Index i) { out[i] += scale[i] * solved[i]; });
    return out;
  };
  of_rows_.resize(slope.size());
  add_theta_gradient(slopes.slope, d_column);
}

template <class Real>
Index GpPanel<Real>::begin_block(Index rows) {
  rows_kept_ = 0;
  if (evaluator_.gradient_) {
    block_features_.resize(rows, shape_.inducing);
    block_weights_.resize(rows, 4);
  }
  d_theta_.setZero(evaluator_.theta_.size);
  return kPanelStripBytes / sizeof(Real);
}

template <class Real>
void GpPanel<Real>::end_block(Sums sums) {
  const simd::SubnormalsOff<Real> guard;
  for (Index k = 0;
       const Part& part : {evaluator_.curvature_, evaluator_.mean_curvature_, evaluator_.conditional_gap_}) {
    if (part) weighted_square_.add(part.of(sums), shape_.inducing, block_features_, block_weights_.col(k));
    ++k;
  }
  if (evaluator_.gradient_) add_mean_gradient(block_features_, block_weights_.col(3), sums);
  add_each(evaluator_.theta_.of(sums), entries(d_theta_));
}

template class GpPanel<double>;
template class GpPanel<float>;

}  // namespace lgm
