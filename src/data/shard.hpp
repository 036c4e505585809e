#pragma once

#include <algorithm>
#include <functional>

#include "data/columns.hpp"

namespace lgm {

/// The rows, cut into blocks that do not depend on the number of ranks. A rank owns a run of whole blocks.
struct Blocks {
  Index rows = 0;
  Index block_rows = 1;

  /// Chooses a block size that fits the cache, and is small enough that even a small data set has twenty blocks.
  static Blocks for_rows(Index rows);

  [[nodiscard]] Index count() const { return (rows + block_rows - 1) / block_rows; }
  [[nodiscard]] Index first_row(Index block) const { return std::min(rows, block * block_rows); }
  [[nodiscard]] Index rows_in(Index block) const { return first_row(block + 1) - first_row(block); }
  [[nodiscard]] Index first_block(int rank, int ranks) const { return count() * rank / ranks; }
  [[nodiscard]] int owner(Index block, int ranks) const {
    return static_cast<int>(((block + 1) * ranks - 1) / count());
  }
};

/// The source of a shard's rows when they are not held in memory.
struct Stream {
  /// Reads rows by their global numbers. It is called on another thread, but never on two at once.
  std::function<Columns(Index first, Index count)> fetch;
  Index window_rows = 0;  ///< How many to fetch at a time.
};

/// One rank's rows. Numeric features are standardised; all other columns are in their own units.
struct Shard {
  Blocks blocks;
  Index first_block = 0;
  Index end_block = 0;
  Columns held;
  Stream stream;

  /// A rank's blocks, still without their rows.
  static Shard of_rank(Blocks blocks, int rank, int ranks) {
    return {blocks, blocks.first_block(rank, ranks), blocks.first_block(rank + 1, ranks)};
  }

  [[nodiscard]] bool is_streamed() const { return static_cast<bool>(stream.fetch); }
  [[nodiscard]] Index first_row() const { return blocks.first_row(first_block); }
  [[nodiscard]] Index local_rows() const { return blocks.first_row(end_block) - first_row(); }
  [[nodiscard]] bool owns(Index block) const { return first_block <= block && block < end_block; }
  [[nodiscard]] std::vector<Index> own_blocks() const;
  /// The rows of one block. The shard must be in memory; `each_window` also serves a streamed one.
  [[nodiscard]] Rows block(Index number) const {
    return {held, blocks.first_row(number) - first_row(), blocks.rows_in(number), first_row()};
  }

  /// Visits the `wanted` blocks in windows. A window is a Shard in memory: this whole shard or, if it is streamed, some
  /// consecutive blocks. While one window is visited, the next is read.
  using WindowVisitor = std::function<void(const Shard& window, std::span<const Index> its_blocks)>;
  void each_window(std::span<const Index> wanted, const WindowVisitor& visit) const;
  void each_block(const std::function<void(const Rows&, Index first_row)>& visit) const;

  /// Changes every row, now or as it is fetched.
  void transform(std::function<void(Columns&)> change);

  /// The same rows as a stream, if this shard holds all of them. Any other shard is returned as it is.
  [[nodiscard]] Shard as_stream(Index window_rows) &&;
};

}  // namespace lgm
