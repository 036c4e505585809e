#pragma once

#include "data/formats/source.hpp"
#include "data/row_checker.hpp"

namespace lgm {

/// Where one Chunk lies in its file and which global rows it gave, so that it can be read again.
struct Extent {
  Index file = 0;
  Index offset = 0;  ///< As in Chunk.
  Index rows_read = 0;
  Index rows_kept = 0;
  Index first_row = 0;   ///< The global number of the first that was kept.
  Index bytes = 0;       ///< As in Chunk.
  Index first_line = 0;  ///< As in Chunk.

  [[nodiscard]] std::pair<Index, Index> position() const { return {file, offset}; }
};

/// Collective. Returns the extents of all the ranks in the files' order, and numbers their rows, also in `own`.
std::vector<Extent> number_rows(Cluster& cluster, std::vector<Extent>& own);

/// Reads files again, by global row number. Compressed text is quick to read only in ascending order.
class RowReader {
 public:
  /// `cells` has the finished schema, whose categories the rows get.
  RowReader(Cells cells, Reading reading, Missing missing, std::vector<Extent> extents);

  Columns read(Index first, Index count);

 private:
  /// Appends `count` of the extent's kept rows, after its first `skipped`.
  void read_extent(const Extent& extent, Index skipped, Index count, Columns& out);
  /// Reads a part of a file as one chunk, and refuses it unless exactly `expected` rows are kept.
  Columns read_chunk(const Share& share, Index expected);

  Cells cells_;
  RowChecker checker_;
  Reading reading_;
  std::vector<Extent> extents_;
  Index open_file_ = -1;
  std::unique_ptr<Source> source_;
  // The latest extent that was read whole. The next rows are likely to start in it.
  const Extent* held_extent_ = nullptr;
  Columns held_rows_;
};

}  // namespace lgm
