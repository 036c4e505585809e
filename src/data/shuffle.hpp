#pragma once

#include "cluster/cluster.hpp"
#include "core/output_path.hpp"
#include "core/random.hpp"
#include "data/shard.hpp"

namespace lgm {

/// Collective. The same rows in a random order, which makes every block a random sample even of a sorted file.
/// A streamed shard gets the same order, without its sparse rows, from a nameless scratch file beside `near`.
Shard shuffled(Cluster& cluster, Shard shard, Index width, const Random& random, const OutputPath& near);

/// How to deal rows among the ranks by a whole number, their key.
struct RowKeys {
  std::function<std::vector<Index>(const Rows&)> of;
  std::vector<Index> rank_starts;  ///< Rank r gets the keys from rank_starts[r] to rank_starts[r + 1].
  std::vector<Index> first_rows;   ///< For each of this rank's keys, and then for the end, the rows that precede it.
};

/// Collective. This rank's rows in the order of their keys, as a shard of its own that counts them from 0. Rows with
/// one key keep their order. A streamed shard uses a scratch file, as above.
Shard grouped(Cluster& cluster, Shard shard, Index width, const RowKeys& keys, const OutputPath& near);

}  // namespace lgm
