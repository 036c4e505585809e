// Chooses the blocks of rows that a query covers. The choice depends only on the block numbers and the seed.
#pragma once

#include "core/request.hpp"
#include "data/shard.hpp"

namespace lgm {

/// Whether there are enough rows to hold some out.
bool has_validation(const Blocks& blocks);

struct Selection {
  std::vector<Index> blocks;
  Index rows = 0;
  Index rows_in_set = 0;  ///< The size of the whole RowSet, which for a minibatch exceeds `rows`.
};

/// Validation takes every tenth block, and at most about 40. A minibatch takes one block from each of several equal
/// stretches, so it spreads over the ranks, and visits every block of a stretch before it repeats one.
Selection select_blocks(const Blocks& blocks, RowSet set, Batch batch, std::uint64_t seed);

}  // namespace lgm
