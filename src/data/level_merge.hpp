// The union of the ranks' lists of names. Each rank merges one range of the names, so none handles every rank's list.
#pragma once

#include "cluster/cluster.hpp"
#include "data/place.hpp"

namespace lgm {

struct Level {
  std::string name;
  Index rows = 0;
  Place first;
};

/// Collective. Returns this rank's range of the union, in the order of `level_precedes`. Levels of one name become one,
/// with the sum of their rows and their first place.
std::vector<Level> merge_levels(Cluster& cluster, std::vector<Level> own);

/// Collective. The ranks' ranges end to end, on every rank.
std::vector<Level> gather_levels(Cluster& cluster, std::vector<Level> range);

}  // namespace lgm
