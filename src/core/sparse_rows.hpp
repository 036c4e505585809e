#pragma once

#include <cstdint>

#include "core/types.hpp"

namespace lgm {

/// Rows of index:value pairs. Without any `ends`, every row is empty.
struct SparseRows {
  static constexpr Index kLargestIndex = 50'000'000;

  std::vector<Index> ends;  ///< For each row, the end of its entries.
  std::vector<std::int32_t> indices;
  std::vector<double> values;

  /// Row i has the entries from start(i) to start(i + 1).
  [[nodiscard]] Index start(Index row) const { return row == 0 || ends.empty() ? 0 : ends[row - 1]; }
};

}  // namespace lgm
