#pragma once

#include <Eigen/Core>

#include "core/types.hpp"

namespace lgm {

template <class Real>
using VectorOf = Eigen::Matrix<Real, Eigen::Dynamic, 1>;
template <class Real>
using MatrixOf = Eigen::Matrix<Real, Eigen::Dynamic, Eigen::Dynamic>;
using Vector = Eigen::VectorXd;
using Matrix = Eigen::MatrixXd;  // Column-major: a panel holds one feature of all its rows contiguously.
template <class Real>
using RefOf = Eigen::Ref<MatrixOf<Real>>;
template <class Real>
using ConstRefOf = Eigen::Ref<const MatrixOf<Real>>;
using MatrixRef = RefOf<double>;
using ConstMatrixRef = ConstRefOf<double>;

/// The entries of a dense vector or matrix, column by column.
template <class Dense>
auto entries(Dense& dense) {
  return std::span(dense.data(), static_cast<std::size_t>(dense.size()));
}

inline Eigen::Map<const Vector> as_vector(ConstSpan values) { return {values.data(), std::ssize(values)}; }

/// Whether it is square, and zero below the diagonal.
template <class Dense>
bool is_upper(const Dense& a) {
  bool so_far = a.rows() == a.cols();
  for (Index j = 0; so_far && j < a.cols(); ++j) so_far = (a.col(j).tail(a.rows() - j - 1).array() == 0).all();
  return so_far;
}

inline Vector joined(const Vector& head, const Vector& tail) {
  Vector both(head.size() + tail.size());
  both.head(head.size()) = head;
  both.tail(tail.size()) = tail;
  return both;
}

// A symmetric matrix is packed as its lower triangle, column by column.
inline Index triangle_size(Index order) { return order * (order + 1) / 2; }
inline Index triangle_index(Index order, Index row, Index column) {
  return column * (2 * order - column - 1) / 2 + row;
}

/// A block-diagonal matrix is held as its square blocks, side by side.
template <class Dense>
Index count_blocks(const Dense& blocks) {
  return blocks.rows() > 0 ? std::max<Index>(blocks.cols() / blocks.rows(), 1) : 1;
}
template <class Dense>
auto block_of(Dense& blocks, Index k) {
  return blocks.middleCols(k * blocks.rows(), blocks.rows());
}

/// Replaces each block by a function of it.
template <class Change>
Matrix with_blocks_changed(Matrix blocks, Change change) {
  if (count_blocks(blocks) == 1) return change(std::move(blocks));
  for (Index k = 0; k < count_blocks(blocks); ++k) block_of(blocks, k) = change(Matrix(block_of(blocks, k)));
  return blocks;
}

}  // namespace lgm
