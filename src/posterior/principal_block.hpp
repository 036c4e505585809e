#pragma once

#include "core/layout.hpp"
#include "posterior/sparse_cholesky.hpp"

namespace lgm {

/// The factor of a principal submatrix of a sparse matrix: its first `common` rows, and the later rows in `own`.
///
/// A covariance is a sum of multiples of such blocks' inverses. An exact one has a single block. One that is factorised
/// between several sets of weights, given the common ones, adds a block for each set and takes off the common block for
/// all but one (Goplerud, Papaspiliopoulos and Zanella 2024).
class PrincipalBlock {
 public:
  /// Any Kronecker blocks lie among the common rows.
  PrincipalBlock(const SparsePattern& whole, const KroneckerBlocks& products, Index common, Part own, double multiple,
                 const Matrix& points = {});

  /// The index in the block of a row of the whole, or -1.
  [[nodiscard]] Index index_of(Index row) const {
    if (row < common_) return row;
    return row >= own_.first && row < own_.first + own_.size ? common_ + row - own_.first : -1;
  }
  [[nodiscard]] double multiple() const { return multiple_; }
  [[nodiscard]] const SparseCholesky& cholesky() const { return cholesky_; }

  // Values are on the pattern of the whole, and vectors are rows as long as its order.
  bool factorize(const Vector& values, const KroneckerBlocks& products);

  void add_solution(const Matrix& vectors, Matrix& out) const;

 private:
  SparsePattern take_pattern(const SparsePattern& whole);

  Index common_;
  Part own_;
  double multiple_;
  std::vector<Index> sources_;  ///< The place of each entry in the whole.
  SparseCholesky cholesky_;
};

}  // namespace lgm
