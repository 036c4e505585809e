#include "data/corpus/texts.hpp"

#include "data/formats/memory_table.hpp"
#include "data/formats/text_body.hpp"
#include "data/load.hpp"
#include "data/shares.hpp"
#include "data/text/dialect.hpp"

namespace lgm {
namespace {

TextBody open_lines(const TextSource& source, Index file) {
  const std::string& path = source.paths[file];
  return {path, source.reading.encoding, false, read_top(path, {.encoding = source.reading.encoding}).start};
}

template <class Visit>
void each_line_of(std::string_view text, Visit visit) {
  while (!text.empty()) {
    const std::size_t length = record_length(text, false);
    visit(text.substr(0, length));
    text.remove_prefix(length);
  }
}

Cells cells_of_texts(const TextSource& source, Strings paths) {
  Cells cells({}, std::move(paths), Use::predicting, {}, source.column);
  cells.id_option = source.option;
  cells.keeps_blank_rows = source.keeps_blank_rows;
  return cells;
}

/// As RowReader, for the lines of files.
class LineReader {
 public:
  LineReader(TextSource source, std::vector<Extent> extents)
      : source_(std::move(source)), extents_(std::move(extents)) {}

  Strings read(Index first, Index count) {
    Strings lines;
    for (Index row = first; row < first + count; ++row) {
      const Extent& extent = *(std::ranges::upper_bound(extents_, row, {}, &Extent::first_row) - 1);
      if (held_extent_ != &extent) hold(extent);
      lines.push_back(held_[row - extent.first_row]);
    }
    return lines;
  }

 private:
  void hold(const Extent& extent) {
    if (held_extent_ == nullptr || held_extent_->file != extent.file) file_.emplace(open_lines(source_, extent.file));
    held_.clear();
    file_.value().each_segment(
        {.from = extent.offset, .to = extent.offset + extent.bytes, .first_line = extent.first_line},
        [&](const Segment& segment) {
          each_line_of(segment.text, [&](std::string_view line) { held_.emplace_back(line); });
        });
    if (std::ssize(held_) != extent.rows_kept)
      refuse("{} has changed while it was being read.", source_.paths[extent.file]);
    held_extent_ = &extent;
  }

  TextSource source_;
  std::vector<Extent> extents_;
  std::optional<TextBody> file_;
  const Extent* held_extent_ = nullptr;
  Strings held_;
};

}  // namespace

std::vector<Index> TextRows::numbers() const {
  std::vector<Index> rows;
  for (const Extent& extent : own) {
    for (Index i = 0; i < extent.rows_kept; ++i) rows.push_back(extent.first_row + i);
  }
  return rows;
}

TextRows each_text(Cluster& cluster, const TextSource& source,
                   const std::function<void(std::string_view, const Place&)>& visit) {
  TextRows rows;
  if (!source.column) {
    if (is_in_memory(source.view)) refuse_option("lines", "needs files. For a table in memory, give --text.");
    each_share(
        cluster, source.paths, [&](const Share& share) { return open_lines(source, share.file).survey(share); },
        [&](const Share& share) {
          open_lines(source, share.file).each_segment(share, [&](const Segment& segment) {
            heed_stop();
            Index lines = 0;
            each_line_of(segment.text, [&](std::string_view line) {
              visit(line, {share.file, segment.start.line + lines++});
            });
            rows.own.push_back(
                {share.file, segment.start.offset, lines, lines, 0, std::ssize(segment.text), segment.start.line});
          });
        });
  } else {
    const std::unique_ptr<Source> table = open_memory_table(source.view, cluster.rank());
    Cells cells = cells_of_texts(source, table ? names_of_tables(cluster) : source.paths);
    const ChunkSink sink = [&](Chunk& chunk) {
      const Index count = chunk.columns.rows;
      for (Index i = 0; i < count; ++i) visit(chunk.columns.ids[i], chunk.place(i));
      if (chunk.fault) std::rethrow_exception(chunk.fault);
      rows.own.push_back({chunk.file, chunk.offset, count, count, 0, chunk.bytes, chunk.first_line});
    };
    if (table) cluster.together([&] { table->read({.file = cluster.rank()}, cells, sink); });
    if (!table) read_shares(cluster, source.reading, cells, sink);
  }
  rows.all = number_rows(cluster, rows.own);
  return rows;
}

std::function<Strings(Index, Index)> texts_again(const TextSource& source, std::vector<Extent> all) {
  if (!source.column) {
    return [reader = std::make_shared<LineReader>(source, std::move(all))](Index first, Index count) {
      return reader->read(first, count);
    };
  }
  return [reader = std::make_shared<RowReader>(cells_of_texts(source, source.paths), source.reading, Missing::error,
                                               std::move(all))](Index first, Index count) {
    return reader->read(first, count).ids;
  };
}

}  // namespace lgm
