#pragma once

#include "cluster/cluster.hpp"
#include "core/output_path.hpp"
#include "core/random.hpp"
#include "data/shard.hpp"

namespace lgm {

/// Collective. The same rows in a random order, which makes every block a random sample even of a sorted file.
/// A streamed shard gets the same order, without its sparse rows, from a nameless scratch file beside `near`.
Shard shuffled(Cluster& cluster, Shard shard, Index width, const Random& random, const OutputPath& near);

}  // namespace lgm
