#pragma once

#include "core/types.hpp"

namespace lgm {

/// Consecutive ranks.
struct RankGroup {
  int first = 0;
  int size = 1;

  [[nodiscard]] bool has(int rank) const { return rank >= first && rank < first + size; }
  /// A triangle's tiles grow shorter, so they are dealt forwards and then backwards.
  [[nodiscard]] int owner_of_tile(Index tile) const {
    const auto turn = static_cast<int>(tile % size);
    return first + (tile / size % 2 == 0 ? turn : size - 1 - turn);
  }
};

}  // namespace lgm
