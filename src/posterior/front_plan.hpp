#pragma once

#include "cluster/rank_group.hpp"
#include "posterior/front_tree.hpp"

namespace lgm {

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
