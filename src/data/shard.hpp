#pragma once

#include <algorithm>

#include "cluster/cluster.hpp"
#include "core/matrix.hpp"
#include "core/random.hpp"

namespace lgm {

/// The rows, cut into blocks that do not depend on the number of ranks. A rank owns a run of whole blocks.
struct Blocks {
  Index rows = 0;
  Index block_rows = 1;

  /// Blocks that fit the cache as one panel, and are small enough that small data still has twenty.
  static Blocks for_rows(Index rows);

  [[nodiscard]] Index count() const { return (rows + block_rows - 1) / block_rows; }
  [[nodiscard]] Index first_row(Index block) const { return std::min(rows, block * block_rows); }
  [[nodiscard]] Index rows_in(Index block) const { return first_row(block + 1) - first_row(block); }
  [[nodiscard]] Index first_block(int rank, int ranks) const { return count() * rank / ranks; }
  [[nodiscard]] int owner(Index block, int ranks) const {
    return static_cast<int>(((block + 1) * ranks - 1) / count());
  }
};

/// Consecutive rows of a table whose columns are those of a Schema.
class Rows {
 public:
  Rows(const std::vector<Vector>& columns, Index first, Index count)
      : columns_(&columns), first_(first), count_(count) {}
  [[nodiscard]] Index count() const { return count_; }
  [[nodiscard]] const double* column(Index c) const { return (*columns_)[c].data() + first_; }

 private:
  const std::vector<Vector>* columns_;
  Index first_;
  Index count_;
};

/// One rank's rows. Numeric features are standardised; all other columns are in their own units.
struct Shard {
  Blocks blocks;
  Index first_block = 0;
  Index end_block = 0;
  std::vector<Vector> columns;

  [[nodiscard]] Index first_row() const { return blocks.first_row(first_block); }
  [[nodiscard]] Index local_rows() const { return blocks.first_row(end_block) - first_row(); }
  [[nodiscard]] bool owns(Index block) const { return first_block <= block && block < end_block; }
  [[nodiscard]] Rows block(Index number) const {
    return {columns, blocks.first_row(number) - first_row(), blocks.rows_in(number)};
  }
};

/// Moves local row i to the rank that owns global row `positions[i]`. Over all ranks, the positions are a
/// permutation of the rows. Columns travel one at a time, so this needs little memory beyond the shard.
Shard distribute(Cluster& cluster, std::vector<Vector> columns, const std::vector<Index>& positions, Blocks blocks);

/// The same rows in a random order, which makes every block a random sample even of a sorted file.
Shard shuffled(Cluster& cluster, Shard shard, const Random& random);

/// Copies of the given global rows, in that order, as columns. Only the root gets them.
std::vector<Vector> collect_rows(Cluster& cluster, const Shard& shard, const std::vector<Index>& wanted);

/// A hash of every value and its place, whatever the sharding.
std::uint64_t fingerprint(Cluster& cluster, const Shard& shard);

}  // namespace lgm
