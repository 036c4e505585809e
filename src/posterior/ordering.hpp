#pragma once

#include "posterior/kronecker_block.hpp"

namespace lgm {

/// Where the entries of a sparse factor L lie. A supernode is a run of columns that have the same rows below it.
struct FactorShape {
  std::vector<Index> order;  ///< For each column of L, its index in the matrix.
  // For each supernode and then for the end: its first column, and the start of its rows in `rows`.
  std::vector<Index> first_columns{0};
  std::vector<Index> row_starts{0};
  std::vector<Index> rows;
};

/// A fill-reducing order and its supernodes, by CHOLMOD, for a pattern with its diagonal plus some Kronecker blocks.
/// Each of their slices stays together and in order, within one supernode.
/// Any `points` are as `dissection_order` takes them.
FactorShape find_factor_shape(const SparsePattern& pattern, const KroneckerBlocks& products, const Matrix& points);

}  // namespace lgm
