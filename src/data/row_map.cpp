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

RowReader::RowReader(Cells cells, Reading reading, Missing missing, std::vector<Extent> extents)
    : cells_(std::move(cells)), checker_(cells_, missing), reading_(std::move(reading)), extents_(std::move(extents)) {
  checker_.counts_levels = false;
}

Columns RowReader::read_chunk(const Share& share, Index expected) {
  Columns rows;
  if (share.to <= share.size) {
    source_->read(share, cells_, [&](Chunk& chunk) {
      checker_.check(chunk);
      rows = std::move(chunk.columns);
    });
  }
  if (rows.rows != expected) refuse("{} has changed while it was being read.", cells_.paths()[share.file]);
  return rows;
}

void RowReader::read_extent(const Extent& extent, Index skipped, Index count, Columns& out) {
  if (open_file_ != extent.file) {
    source_ = open_source(cells_.paths()[extent.file], reading_, cells_.schema().numbered);
    open_file_ = extent.file;
  }
  const bool is_text = extent.first_line > 0;
  const Index size = source_->row_count().value_or(kEndOfFile);
  if (!is_text && extent.rows_kept == extent.rows_read) {
    const Index from = extent.offset + skipped;
    return out.append(read_chunk({extent.file, from, from + count, size}, count), 0, count);
  }
  // In text, and where rows were dropped, only reading the whole extent finds a row.
  if (held_extent_ != &extent) {
    const Index end = extent.offset + (is_text ? extent.bytes : extent.rows_read);
    held_rows_ = read_chunk(
        {.file = extent.file, .from = extent.offset, .to = end, .size = size, .first_line = extent.first_line},
        extent.rows_kept);
    held_extent_ = &extent;
  }
  out.append(held_rows_, skipped, count);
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
