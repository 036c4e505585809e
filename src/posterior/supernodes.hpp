#pragma once

#include <cstdint>

#include "core/matrix.hpp"
#include "posterior/ordering.hpp"

namespace lgm {

/// A sparse factor L, each of whose supernodes is stored as one dense panel. The public members take indices in the
/// order of the matrix that was factorised.
class Supernodes {
 public:
  using Indices = std::span<const Index>;

  explicit Supernodes(FactorShape shape);

  [[nodiscard]] Index order() const { return std::ssize(column_of_); }
  [[nodiscard]] Index value_count() const { return value_starts_.back(); }
  /// About those of `factorize`.
  [[nodiscard]] double flops() const;
  /// Replaces a matrix, whose lower triangle is in `values`, by its factor. Returns whether it is positive definite.
  bool factorize();
  [[nodiscard]] double log_determinant() const;
  /// The entries of (LL')^-1 on the pattern of L, by Takahashi's recursion. `place` finds them.
  [[nodiscard]] Vector selected_inverse() const;
  /// The result is -1 for an entry outside the pattern.
  [[nodiscard]] Index place(Index i, Index j) const;
  /// The distance from that place to the one in the next column of L.
  [[nodiscard]] Index stride_at(Index i, Index j) const {
    return node(node_of_[std::min(column_of_[i], column_of_[j])]).height();
  }
  /// The lower triangle of (LL')^-1 on the last columns of L, where L is nearly dense. It may be empty.
  [[nodiscard]] Matrix tail_inverse() const;
  /// a'(LL')^-1 a for any sparse a, by a forward solve. `tail` is from `tail_inverse`. `work` is a thread's own, and
  /// may start empty.
  [[nodiscard]] double inverse_quadratic(const Matrix& tail, Indices indices, ConstSpan entries, Vector& work) const;

  /// Turns each row z of standard normals into L^-T z, which has the covariance (LL')^-1.
  [[nodiscard]] Matrix colored(Matrix normals) const;

  /// Turns each row a into L^-1 a, in the order of L's columns.
  [[nodiscard]] Matrix half_solve(const Matrix& vectors) const;
  /// Multiplies each row by (LL')^-1.
  [[nodiscard]] Matrix solve(const Matrix& vectors) const { return colored(half_solve(vectors)); }

  Vector values;

 private:
  struct Node {
    Index first;  ///< Its first column.
    Index width;
    Indices rows;  ///< They start with its own columns.
    Index start;   ///< Of its values.

    [[nodiscard]] Index height() const { return std::ssize(rows); }
  };
  [[nodiscard]] Node node(Index number) const;
  /// Takes a finished supernode's part of LL' off the later supernodes. `places` is a workspace.
  void update_ancestors(const Node& from, std::vector<Index>& places);
  /// Fills the lower triangle of `out` with the entries of `inverse` on these rows.
  void gather(const Vector& inverse, Indices wanted, MatrixRef out) const;

  std::vector<Index> first_columns_;
  std::vector<Index> row_starts_;
  std::vector<Index> rows_;
  std::vector<Index> value_starts_{0};
  std::vector<std::int32_t> column_of_;  ///< By the index in the matrix.
  std::vector<std::int32_t> node_of_;    ///< By the column of L.
};

}  // namespace lgm
