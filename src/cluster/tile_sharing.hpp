// The ranks' parts in a TileJob. The root sends its outline and its inputs, and the tiles come back to it.
#pragma once

#include "cluster/cluster.hpp"
#include "core/tile_job.hpp"

namespace lgm {

/// The bytes that the root must first give to each other rank's `follow_tiles`.
std::string outline_of(const TileJob& job);

/// Collective, with `follow_tiles`. If a stop cuts any rank's tiles short, the root alone throws Interrupted, as it
/// would from its own.
void lead_tiles(Cluster& cluster, const TileJob& job, const PlaceTile& place);
void follow_tiles(Cluster& cluster, std::string_view outline, const std::any& context);

}  // namespace lgm
