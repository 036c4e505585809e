// The sums that a panel of features a contributes, and their layout in the buffer that is allreduced.
#pragma once

#include "core/exact_sum.hpp"
#include "core/matrix.hpp"

namespace lgm {

/// A range of the buffer. Parts that a request does not want are empty.
struct Part {
  Index first = 0;
  Index size = 0;

  explicit operator bool() const { return size > 0; }
  template <class T>
  [[nodiscard]] std::span<T> of(std::span<T> buffer) const {
    return buffer.subspan(first, size);
  }
};

class Layout {
 public:
  Part add(bool wanted, Index size) {
    const Part part{size_, wanted ? size : 0};
    size_ += part.size;
    return part;
  }
  [[nodiscard]] Index size() const { return size_; }

 private:
  Index size_ = 0;
};

// Symmetric matrices travel as their lower triangle, column by column.
inline Index triangle_size(Index order) { return order * (order + 1) / 2; }
inline Index triangle_index(Index order, Index row, Index column) {
  return column * (2 * order - column - 1) / 2 + row;
}
/// Adds `lower` to the top left corner of a triangle of the given order.
void add_triangle(Sums sums, Index order, const Matrix& lower);
Matrix unpack_triangle(ConstSpan packed, Index order);

/// sum_i weight_i a_i a_i' for weights of either sign, at the cost of one symmetric rank-k update.
class WeightedSquare {
 public:
  /// Only the lower triangle is set. It lasts until the next call.
  const Matrix& operator()(const ConstMatrixRef& panel, const Vector& weights);

 private:
  std::vector<int> order_;
  Vector roots_;
  Matrix scaled_;
  Matrix result_;
};

/// out_i = sum_j a_ij b_ij.
void row_dots(const ConstMatrixRef& a, const ConstMatrixRef& b, Vector& out);

}  // namespace lgm
