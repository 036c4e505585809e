// A panel is the matrix of features of one block, with a row a_i for each data row. These are its sums, and their
// layout in the buffer that is allreduced.
#pragma once

#include "core/exact_sum.hpp"
#include "core/layout.hpp"
#include "core/panel_products.hpp"

namespace lgm {

/// Adds `lower` to the top left corner of a triangle of the given order.
template <class Real>
void add_triangle(Sums sums, Index order, const MatrixOf<Real>& lower) {
  for (Index j = 0; j < lower.cols(); ++j) {
    add_each(sums.subspan(triangle_index(order, j, j)), std::span(&lower(j, j), lower.rows() - j));
  }
}
Matrix unpack_triangle(ConstSpan packed, Index order);

/// Adds sum_i weight_i a_i a_i' to a triangle in the same way, and keeps its workspace between calls.
template <class Real>
class WeightedSquare {
 public:
  void add(Sums sums, Index order, const MatrixOf<Real>& panel, const Vector& weights) {
    weighted_square<Real>(panel, weights.cast<Real>(), lower_);
    add_triangle(sums, order, lower_);
  }

 private:
  MatrixOf<Real> lower_;
};

/// out_i = sum_j a_ij b_ij, over the columns of a.
template <class Real>
void row_dots(const MatrixOf<Real>& a, const MatrixOf<Real>& b, VectorOf<Real>& out) {
  const Index rows = a.rows();
  out.setZero(rows);
  Index j = 0;
  for (; j + 4 <= a.cols(); j += 4) {
    simd::each(rows, [rows, sum = out.data(), x = &a(0, j), y = &b(0, j)](Index i) {
      const auto term = [&](Index k) { return x[i + k * rows] * y[i + k * rows]; };
      sum[i] += term(0) + term(1) + term(2) + term(3);
    });
  }
  for (; j < a.cols(); ++j)
    simd::each(rows, [sum = out.data(), x = &a(0, j), y = &b(0, j)](Index i) { sum[i] += x[i] * y[i]; });
}

}  // namespace lgm
