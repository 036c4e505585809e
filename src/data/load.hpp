// From files to shards. Every function is collective, and a fault in the input ends it alike on all ranks.
#pragma once

#include "core/options.hpp"
#include "data/schema.hpp"
#include "data/shard.hpp"

namespace lgm {

struct Loaded {
  Shard shard;  ///< In the files' order.
  Strings warnings;
};

/// Reads `options.data`, and fills in the levels and scales of a schema from choose_columns.
Loaded load_and_measure(Cluster& cluster, const Options& options, bool real_target, Schema& schema);

enum class Use {
  scoring,     ///< Every row needs a target.
  predicting,  ///< One row for each row of the files, with NaN where a value is missing.
};

/// Reads files by a finished schema, matching columns by name. `missing` is the value of --missing.
Loaded load(Cluster& cluster, const Strings& paths, const Schema& schema, const std::string& missing, Use use);

}  // namespace lgm
