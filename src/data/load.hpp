// From files to shards. Every function is collective, and a fault in the input ends it alike on all ranks.
#pragma once

#include "core/options.hpp"
#include "data/cells.hpp"
#include "data/shard.hpp"

namespace lgm {

class Source;

struct Input {
  Strings paths;
  Reading reading;
  std::string missing;  ///< As --missing.
  /// The bytes that a rank may spend on rows. Beyond them HDF5 is streamed and text is refused. With 0, HDF5 is
  /// streamed beyond half of the rank's part of its machine, and text is always held.
  double memory = 0;
  bool allows_unseen = true;  ///< Categories that the schema lacks.
  /// This rank's rows, in place of files. `paths` are then `names_of_tables`.
  Source* table = nullptr;
};

/// For messages.
std::string name_of_table(int rank);
Strings names_of_tables(const Cluster& cluster);

struct Loaded {
  Shard shard;  ///< In the files' order.
  Strings warnings;
};

/// Reads the training rows, and fills in the levels and scales of a schema from choose_columns.
Loaded load_and_measure(Cluster& cluster, const Options& options, const Input& input, bool real_target, Schema& schema);

/// Reads files by a finished schema, matching columns by name. Rows to predict are always held.
Loaded load(Cluster& cluster, const Input& input, const Schema& schema, Use use);

}  // namespace lgm
