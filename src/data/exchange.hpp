// Moving rows between ranks. Every function is collective.
#pragma once

#include "cluster/cluster.hpp"
#include "core/random.hpp"
#include "data/shard.hpp"

namespace lgm {

/// Sends row i to the rank that owns global row `positions[i]`, and replaces `columns` and `positions` by the rows
/// received, in no particular order. Columns travel one at a time, so this needs little memory beyond the rows.
void send_to_owners(Cluster& cluster, const Blocks& blocks, Columns& columns, std::vector<Index>& positions);

/// The same for any numbers that travel with the rows. `owner` gives a number's rank, and never falls as that grows.
/// Rows arrive in the order of their senders, and those of one sender keep their order.
void send_to_ranks(Cluster& cluster, const std::function<Index(Index)>& owner, Columns& columns,
                   std::vector<Index>& positions);

/// Sends the rows to their owners, and returns this rank's shard. Over all ranks, the positions are a permutation of
/// the global rows.
Shard distribute(Cluster& cluster, const Blocks& blocks, Columns columns, std::vector<Index> positions);

/// Consecutive global rows.
struct RowRun {
  Index first;
  Index count;
};
/// As `distribute`, for rows that are ascending runs. It needs no position for each row.
Shard distribute_runs(Cluster& cluster, const Blocks& blocks, Columns columns, const std::vector<RowRun>& runs);

/// The same rows in the same order, in blocks of another size.
Shard with_blocks(Cluster& cluster, Shard shard, Index block_rows);

/// The dense columns of the given global rows, in that order. Only the root gets them.
Columns collect_rows(Cluster& cluster, const Shard& shard, Index width, const std::vector<Index>& wanted);

/// At most `count` rows, the same on any number of ranks. Only the root gets them, in a random order.
Columns sample_rows(Cluster& cluster, const Shard& shard, Index width, Index count);

/// A hash of every value and its place, whatever the sharding.
std::uint64_t fingerprint(Cluster& cluster, const Shard& shard, Index width);

}  // namespace lgm
