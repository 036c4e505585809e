#pragma once

#include "posterior/front_tree.hpp"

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

/// Which ranks compute each front, by proportional mapping (Pothen and Sun 1993). A subtree low in the tree belongs to
/// one rank. A front above those is shared by the ranks of all its descendants, and each of them holds its whole panel.
/// So every rank has the ancestors of its own fronts.
struct FrontPlan {
  /// The quickest plan leaves ranks idle where their messages would cost more than they save.
  static FrontPlan of(const FrontTree& tree, int ranks);

  std::vector<RankGroup> groups;  ///< By front.
  /// For each rank that is used, the roots of its subtrees.
  std::vector<std::vector<std::int32_t>> roots;
  /// The shared fronts. Those of a round have no child in it or in a later one, and exchange their tiles together.
  std::vector<std::vector<std::int32_t>> rounds;
};

}  // namespace lgm
