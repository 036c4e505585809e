#include "model/gp/block_panel.hpp"

#include "core/linalg.hpp"

namespace lgm {

template <class Real>
BlockPanel<Real>::BlockPanel(const GpEvaluator& evaluator, const GpOperands<Real>& operands)
    : evaluator_(evaluator),
      shape_(evaluator.shape_),
      operands_(operands),
      gram_(shape_.kernel, shape_.kernel_part(evaluator.theta_at_), bool(evaluator.theta_)),
      work_(evaluator.theta_ ? shape_.functions : 1) {}

template <class Real>
void BlockPanel<Real>::forward(const Rows& rows, Marginals& out) {
  shape_.inputs.fill(rows, inputs_);
  forward(inputs_, out.several);
}

template <class Real>
void BlockPanel<Real>::forward(const Matrix& inputs, VectorMarginals& out) {
  const simd::SubnormalsOff<Real> guard;
  const MatrixOf<Real>& gram = gram_.forward(inputs, evaluator_.inducing_);
  features_.resize(inputs.rows(), shape_.inducing);
  multiply_panel<Real>(gram.leftCols(shape_.inducing), operands_.to_features, Shape::upper, features_);
  MatrixOf<Real> means(inputs.rows(), shape_.functions);
  multiply(features_, Op::plain, by_function(operands_.mean), Op::plain, means);
  out.means = means.template cast<double>();
  out.means.col(0).array() += shape_.mean_part(evaluator_.theta_at_);

  VectorOf<Real> found;
  const auto dots = [&](const MatrixOf<Real>& a, const MatrixOf<Real>& b) -> Vector {
    row_dots(a, b, found);
    return found.template cast<double>();
  };
  const Vector norms = dots(features_, features_);
  const Vector conditional = (gram.template rightCols<1>().template cast<double>() - norms).cwiseMax(0);
  out.covariances.resizeLike(out.means);
  for (Index k = 0; k < shape_.functions; ++k) {
    MatrixOf<Real>& work = work_[evaluator_.theta_ ? k : 0];
    work.resizeLike(features_);
    multiply_panel<Real>(features_, block_of(evaluator_.theta_ ? operands_.excess_inverse : operands_.cov_factor, k),
                         evaluator_.theta_ ? Shape::full : Shape::upper, work);
    out.covariances.col(k) =
        conditional + (evaluator_.theta_ ? Vector((dots(work, gram) + norms).cwiseMax(0)) : dots(work, work));
  }
}

template <class Real>
void BlockPanel<Real>::backward(const RowSlopes& slopes, Sums /*sums*/) {
  const simd::SubnormalsOff<Real> guard;
  const VectorSlopes& of = slopes.several;
  const Index rows = features_.rows();
  const Index first = std::exchange(rows_kept_, rows_kept_ + rows);
  block_features_.middleRows(first, rows) = features_;
  block_slopes_.slopes.middleRows(first, rows) = of.slopes;
  block_slopes_.lambdas.middleRows(first, rows) = of.lambdas;
  block_slopes_.curvatures.middleRows(first, rows) = of.curvatures_in_mean();
  if (!evaluator_.theta_) return;

  const MatrixOf<Real> lambdas = of.lambdas.cast<Real>();
  MatrixOf<Real> d_gram(rows, shape_.inducing + 1);
  multiply(MatrixOf<Real>(of.slopes.cast<Real>()), Op::plain, by_function(operands_.kernel_weights), Op::transposed,
           d_gram.leftCols(shape_.inducing));
  d_gram.col(shape_.inducing) = lambdas.rowwise().sum() / 2;
  for (Index j = 0; j < shape_.inducing; ++j) {
    for (Index k = 0; k < shape_.functions; ++k)
      simd::each(rows, [out = &d_gram(0, j), scale = &lambdas(0, k), work = &work_[k](0, j)](Index i) {
        out[i] += scale[i] * work[i];
      });
  }
  shape_.mean_part(d_theta_) += of.slopes.col(0).sum();
  gram_.backward(d_gram, shape_.kernel_part(d_theta_), shape_.inducing_part(d_theta_));
}

template <class Real>
Index BlockPanel<Real>::begin_block(Index rows) {
  rows_kept_ = 0;
  if (evaluator_.gradient_) {
    block_features_.resize(rows, shape_.inducing);
    for (Matrix* each : {&block_slopes_.slopes, &block_slopes_.lambdas, &block_slopes_.curvatures})
      each->resize(rows, shape_.functions);
  }
  d_theta_.setZero(evaluator_.theta_.size);
  return kPanelStripBytes / sizeof(Real);
}

template <class Real>
void BlockPanel<Real>::end_block(Sums sums) {
  const simd::SubnormalsOff<Real> guard;
  add_each(evaluator_.theta_.of(sums), entries(d_theta_));
  if (!evaluator_.gradient_) return;
  for (const auto& [part, weights] : {std::pair(evaluator_.curvature_, &block_slopes_.lambdas),
                                      {evaluator_.mean_curvature_, &block_slopes_.curvatures}}) {
    for (Index k = 0; part && k < shape_.functions; ++k)
      weighted_square_.add(part.of(sums).subspan(k * triangle_size(shape_.inducing)), shape_.inducing, block_features_,
                           weights->col(k));
  }
  MatrixOf<Real> gradient(shape_.inducing, shape_.functions);
  multiply(block_features_, Op::transposed, MatrixOf<Real>(block_slopes_.slopes.template cast<Real>()), Op::plain,
           gradient);
  add_each(evaluator_.gradient_.of(sums), entries(gradient));
}

template class BlockPanel<double>;
template class BlockPanel<float>;

}  // namespace lgm
