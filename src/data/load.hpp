// From files to shards. Every function is collective, and a fault in the input ends it alike on all ranks.
#pragma once

#include "core/spec.hpp"
#include "data/cells.hpp"
#include "data/shard.hpp"

namespace lgm {

class Source;

/// How many passes will be made over the rows. It decides which are held in memory, and which are read again each time.
enum class Reuse {
  often,   ///< HDF5 is streamed beyond half of the budget. Text is refused beyond all of it.
  seldom,  ///< Any format is streamed beyond half of the budget.
  once,    ///< Any format is streamed beyond 64 MB, and rows to predict always are.
};

struct Input {
  Strings paths;
  Reading reading;
  Missing missing = Missing::error;
  /// As --memory: the bytes that a rank may spend on rows. With 0, the memory budget decides.
  double memory = 0;
  double share_of_memory = 1;  ///< The fraction of that memory which these rows may use.
  Reuse reuse = Reuse::often;
  bool allows_unseen = true;  ///< Whether to accept categories that the schema lacks.
  /// This rank's rows, in place of files. `paths` are then `names_of_tables`.
  Source* table = nullptr;
  std::optional<std::string> id;  ///< The column of `predict --id`.
};

/// What messages call a rank's table in memory, in place of a file name.
std::string name_of_table(int rank);
Strings names_of_tables(const Cluster& cluster);

struct Loaded {
  Shard shard;  ///< In the files' order.
  Strings warnings;
  bool has_target = false;                    ///< Whether any row on any rank has a target.
  std::vector<std::uint64_t> missing_counts;  ///< For each column, over all the ranks.
};

/// Reads the training rows, and fills in the levels and scales of a schema from choose_columns.
Loaded load_and_measure(Cluster& cluster, const Spec& spec, const Input& input, bool real_target, Schema& schema);

/// Reads files by a finished schema, matching columns by name.
Loaded load(Cluster& cluster, const Input& input, const Schema& schema, Use use);

}  // namespace lgm
