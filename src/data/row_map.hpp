#pragma once

#include "data/formats/source.hpp"
#include "data/row_checker.hpp"

namespace lgm {

/// The rows that one chunk gave.
struct Extent {
  Index file = 0;
  Index offset = 0;  ///< As in Chunk.
  Index rows_read = 0;
  Index rows_kept = 0;
  Index first_row = 0;  ///< The global number of the first that was kept.

  [[nodiscard]] std::pair<Index, Index> position() const { return {file, offset}; }
};

/// Collective. Returns the extents of all the ranks in the files' order, and numbers their rows, also in `own`.
std::vector<Extent> number_rows(Cluster& cluster, std::vector<Extent>& own);

/// Reads HDF5 files again, by global row number. The categories are those of `schema`.
class RowReader {
 public:
  RowReader(const Schema& schema, const Strings& paths, Reading reading, const std::string& missing,
            std::vector<Extent> extents);
  Columns read(Index first, Index count);

 private:
  /// Appends `count` of the extent's kept rows, after its first `skipped`.
  void read_extent(const Extent& extent, Index skipped, Index count, Columns& out);

  Cells cells_;
  RowChecker checker_;
  Reading reading_;
  std::vector<Extent> extents_;
  Index open_file_ = -1;
  std::unique_ptr<Source> source_;
};

}  // namespace lgm
