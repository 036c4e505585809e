#pragma once

#include "cluster/cluster.hpp"
#include "data/shard.hpp"
#include "model/model.hpp"

namespace lgm {

/// The rows that a report shows.
struct ShownRows {
  Columns training;
  Columns test;
  Index all_training = 0;
};

/// Collective. At most `count` rows, the same on any number of ranks. Only the root gets them, in a random order.
Columns sample_rows(Cluster& cluster, const Shard& shard, Index width, Index count);

/// Collective. There are none for a table of hundreds of columns. `test` may be null.
ShownRows rows_to_show(Cluster& cluster, const Model& model, const Shard& training, const Shard* test);

/// The group /effects of docs/run-file.md. It needs some rows.
Record stored_effects(const Model& model, const Point& point, const ShownRows& rows, bool has_intervals);

}  // namespace lgm
