// Vectors and matrices over all the weights. Every rank has the shared part, and the local part of its own levels.
#pragma once

#include "profile/chunked_rows.hpp"

namespace lgm {

/// Any number of vectors, each of which is a row, so that one weight's values lie together.
struct BlockVectors {
  Matrix shared;
  Matrix local;

  static BlockVectors zeros(const ChunkedRows& rows, Index count) {
    return {Matrix::Zero(count, rows.shared), Matrix::Zero(count, rows.own_weights())};
  }
  [[nodiscard]] Index count() const { return shared.rows(); }
  /// Adds a multiple of one of the other's vectors to one of these.
  void add(Index vector, double multiple, const BlockVectors& other, Index others_vector = 0) {
    shared.row(vector) += multiple * other.shared.row(others_vector);
    local.row(vector) += multiple * other.local.row(others_vector);
  }
};

/// A symmetric matrix on the pattern of the precision.
struct BlockValues {
  Vector shared;  ///< On the pattern of SharedSlots.
  /// Laid out as ChunkedRows::block_start says. Only the lower triangle of a level's own block counts.
  LargeArray<double> local;
  double local_scale = 1;  ///< It multiplies all of `local`, so that multiples of one matrix can share that.
};

// These are collective, and their results do not depend on the ranks.

/// The inner product of each vector of `a` with each of `b`.
Matrix inner_products(const ChunkedRows& rows, const BlockVectors& a, const BlockVectors& b);

/// first_share times `first`, plus second_share times `second`.
BlockValues blend(const ChunkedRows& rows, double first_share, const BlockValues& first, double second_share,
                  const BlockValues& second);
/// The matrix times the first of the vectors. `pattern` is that of its shared part.
BlockVectors times(const ChunkedRows& rows, const SparsePattern& pattern, const BlockValues& matrix,
                   const BlockVectors& x);
/// The moments xx' of the levels, where x is a level's part of one of the vectors. Moments of groups are the sum of all
/// their blocks. Those of chains are this rank's bands, with a column for each weight.
Matrix level_squares(const ChunkedRows& rows, const BlockVectors& vectors, Index vector);

}  // namespace lgm
