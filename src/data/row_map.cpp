#include "data/row_map.hpp"

#include <algorithm>

#include "core/bytes.hpp"

namespace lgm {

std::vector<Extent> number_rows(Cluster& cluster, std::vector<Extent>& own) {
  std::string mine;
  for (const Extent& extent : own) put(mine, extent);
  std::vector<Extent> all;
  for (const std::string& message : cluster.gather_all(mine)) {
    for (std::string_view bytes = message; !bytes.empty();) all.push_back(take<Extent>(bytes));
  }
  std::ranges::sort(all, {}, &Extent::position);
  for (std::size_t k = 1; k < all.size(); ++k) all[k].first_row = all[k - 1].first_row + all[k - 1].rows_kept;
  for (Extent& extent : own) extent = *std::ranges::lower_bound(all, extent.position(), {}, &Extent::position);
  return all;
}

RowReader::RowReader(const Schema& schema, const Strings& paths, Reading reading, const std::string& missing,
                     std::vector<Extent> extents)
    : cells_(schema, paths, Use::scoring),
      checker_(cells_, missing),
      reading_(std::move(reading)),
      extents_(std::move(extents)) {}

void RowReader::read_extent(const Extent& extent, Index skipped, Index count, Columns& out) {
  const std::string& path = cells_.paths()[extent.file];
  if (open_file_ != extent.file) {
    source_ = open_source(path, reading_, cells_.schema().numbered);
    open_file_ = extent.file;
  }
  // Where rows were dropped, only reading them all tells which.
  const bool is_whole = extent.rows_kept == extent.rows_read;
  const Index from = extent.offset + (is_whole ? skipped : 0);
  const Index to = from + (is_whole ? count : extent.rows_read);
  const Index size = source_->row_count().value_or(0);
  const Index wanted = out.rows + count;
  if (to <= size) {
    source_->read({extent.file, from, to, size}, cells_, [&](Chunk& chunk) {
      checker_.check(chunk);
      if (chunk.columns.rows == (is_whole ? count : extent.rows_kept))
        out.append(chunk.columns, is_whole ? 0 : skipped, count);
    });
  }
  if (out.rows != wanted) refuse("{} has changed while it was being read.", path);
}

Columns RowReader::read(Index first, Index count) {
  const Schema& schema = cells_.schema();
  Columns out;
  out.dense.resize(schema.columns.size());
  for (std::vector<double>& column : out.dense) column.reserve(count);
  auto extent = std::ranges::upper_bound(extents_, first, {}, &Extent::first_row) - 1;
  for (; out.rows < count; ++extent) {
    const Index skipped = first + out.rows - extent->first_row;
    const Index taken = std::min(extent->rows_kept - skipped, count - out.rows);
    if (taken > 0) read_extent(*extent, skipped, taken, out);
  }
  for (Index c = 0; c < std::ssize(out.dense); ++c) {
    if (schema.columns[c].has_levels()) cells_.levels(c).recode(schema.columns[c], out.dense[c]);
  }
  return out;
}

}  // namespace lgm
