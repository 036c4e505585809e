#pragma once

#include "core/matrix.hpp"

namespace lgm {

struct IndependentColumns {
  std::vector<Index> kept;  ///< Ascending.
  Vector inflations;        ///< The variance inflation factor of each.
};

/// Cholesky's method in the columns' own order, which skips a column that the earlier ones explain. `gram` has their
/// sums of squares and products over so many `rows`.
IndependentColumns find_independent(const Matrix& gram, double rows);

}  // namespace lgm
