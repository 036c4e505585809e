#pragma once

#include "cluster/cluster.hpp"
#include "core/spec.hpp"
#include "data/schema.hpp"
#include "data/shard.hpp"

namespace lgm {

/// Sets each numeric column's range, mean, sd, centre and scale from a shard that is still in the data's own units.
/// `real_target`: whether the latent function is on the target's scale, so that the target is standardised too.
/// The result has a warning for each column with a few wild values. Refuses a last row that holds the others' totals.
Strings measure_columns(Cluster& cluster, const Shard& shard, const Spec& spec, bool real_target, Schema& schema);

/// Extends the features' ranges to the rows of a standardised shard.
void widen_ranges(Cluster& cluster, const Shard& shard, Schema& schema);

/// Standardises the numeric features in place. With `impute`, a missing one first becomes the training mean.
void standardize_features(const Schema& schema, bool impute, Shard& shard);

}  // namespace lgm
