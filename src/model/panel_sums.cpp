#include "model/panel_sums.hpp"

#include "core/linalg.hpp"

namespace lgm {

Matrix unpack_triangle(ConstSpan packed, Index order) {
  Matrix full(order, order);
  for (Index j = 0; j < order; ++j) std::copy_n(&packed[triangle_index(order, j, j)], order - j, &full(j, j));
  mirror_lower(full);
  return full;
}

template <class Real>
const MatrixOf<Real>& WeightedSquare<Real>::operator()(const MatrixOf<Real>& panel, const Vector& weights) {
  const Index rows = panel.rows();
  // The update takes no weights, so each row is scaled by sqrt|weight| and the negative ones are put last.
  order_.resize(rows);
  roots_.resize(rows);
  Index positive = 0;
  for (Index i = 0, end = rows; i < rows; ++i) {
    const Index slot = weights[i] < 0 ? --end : positive++;
    order_[slot] = static_cast<int>(i);
    roots_[slot] = static_cast<Real>(weights[i]);
  }
  simd::each(rows, [roots = roots_.data()](Index i) { roots[i] = std::sqrt(std::abs(roots[i])); });
  scaled_.resize(rows, panel.cols());
  for (Index j = 0; j < panel.cols(); ++j) {
    const Real* from = panel.col(j).data();
    Real* to = scaled_.col(j).data();
    const Real* roots = roots_.data();
    if (positive == rows) {
      simd::each(rows, [=](Index i) { to[i] = roots[i] * from[i]; });
    } else {
      simd::each(rows, [=, order = order_.data()](Index i) { to[i] = roots[i] * from[order[i]]; });
    }
  }
  result_.resize(panel.cols(), panel.cols());
  if (panel.cols() == 0) return result_;
  rank_update(scaled_.topRows(positive), 1, result_, 0);
  if (positive < rows) rank_update(scaled_.bottomRows(rows - positive), -1, result_, 1);
  return result_;
}

template class WeightedSquare<double>;
template class WeightedSquare<float>;

}  // namespace lgm
