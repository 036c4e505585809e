#pragma once

#include "cluster/cluster.hpp"
#include "core/spec.hpp"
#include "data/schema.hpp"
#include "data/shard.hpp"

namespace lgm {

/// Collective. Refuses targets whose likelihood keeps rising as the latent function goes to infinity in every row: all
/// are censored on one side, or all amounts are 0.
void require_bounded_likelihood(Cluster& cluster, const Spec& spec, const Schema& schema, const Shard& shard);

}  // namespace lgm
