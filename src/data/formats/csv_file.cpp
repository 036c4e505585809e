#include "data/formats/csv_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "data/text/names.hpp"

namespace lgm {
namespace {

bool names_a_total(std::string_view field) {
  return contains({"total", "totals", "total:", "grand total", "subtotal", "sum", "average", "mean"},
                  loose_name(field));
}

}  // namespace

CsvFile::CsvFile(const std::string& path, const Top& top, const Reading& reading)
    : CsvFile(path, reading, find_dialect(path, top, reading)) {}

CsvFile::CsvFile(const std::string& path, const Reading& reading, Dialect dialect)
    : TextFile(path, reading.encoding, dialect.syntax.spans_lines(), dialect.body),
      dialect_(std::move(dialect)),
      header_(fmt::format("{}:{}", path, dialect_.header_line), dialect_.names,
              std::ranges::all_of(dialect_.names, looks_numeric)
                  ? "The file needs a first line that names its columns."
                  : "If that is not the header, give --skip-rows or --delimiter."),
      keeps_all_rows_(reading.keeps_all_rows) {}

void CsvFile::require_width(const CsvRecord& record) const {
  const std::size_t width = dialect_.names.size();
  if (record.fields.size() == width) return;
  refuse_at(record.line,
            "{}:{}: column {}: the row {} has {} fields, but the header on line {} has {}.\n"
            "Correct the row, or give --delimiter or --skip-rows.",
            path(), record.line, std::min(record.fields.size(), width) + 1,
            quoted_field(fmt::to_string(fmt::join(record.fields, std::string(1, dialect_.syntax.delimiter)))),
            record.fields.size(), dialect_.header_line, width);
}

void CsvFile::each_record(const std::function<void(const CsvRecord&)>& visit) const {
  each_segment({}, [&](const Segment& segment) {
    split_records(path(), segment, dialect_.syntax, [&](const CsvRecord& record) {
      require_width(record);
      visit(record);
    });
  });
}

void CsvFile::refuse_totals(const Segment& segment, Index line) const {
  std::string_view row = segment.text.substr(0, segment.text.find_last_not_of(blanks()) + 1);
  row.remove_prefix(row.find_last_of("\r\n") + 1);
  row.remove_prefix(std::min(row.size(), row.find_first_not_of(blanks() + '"')));
  const std::string_view label = row.substr(0, row.find_first_of(std::string{'"', dialect_.syntax.delimiter}));
  if (!names_a_total(label) || !is_followed_only_by(segment, blanks())) return;
  // A label that other rows have too is a category, as in None, Partial and Total.
  const auto has_label = [&](const Strings& fields) { return contains(fields, std::string(trimmed(label))); };
  if (std::ranges::count_if(dialect_.first_rows, has_label) > 1) return;
  refuse_at(line,
            "{}:{}: the last row starts with {}, so it seems to hold totals.\nRemove it, or give --keep-all-rows if it "
            "is data.",
            path(), line, quoted_field(label));
}

void CsvFile::read(const Share& share, Cells& cells, const ChunkSink& sink) {
  if (dialect_.has_title) {
    cells.warn("title", {share.file},
               header_.where() + ": this line is taken for the header, and the text above it is skipped.");
  }
  const std::optional<Index> id = cells.id_field(header_);
  read_chunks(share, cells, sink, [&](const Segment& segment, const auto& fields, Chunk& chunk) {
    const auto add_row = [&](Index line, const auto& text_of) {
      for (Index c = 0; c < std::ssize(fields); ++c) {
        if (fields[c])
          chunk.columns.dense[c].push_back(
              cells.from_text(c, text_of(*fields[c]), dialect_.decimal, {share.file, line}));
      }
      if (id) chunk.columns.ids.emplace_back(text_of(*id));
      chunk.lines.push_back(line);
    };
    std::vector<Index> blank_lines;  // Each is a row only if some text follows it.
    const auto add_blank_rows = [&] {
      for (const Index line : std::exchange(blank_lines, {})) {
        const Place place{share.file, line};
        if (cells.keeps_blank_rows) add_row(line, [](Index /*field*/) { return std::string_view(); });
        if (!cells.keeps_blank_rows)
          cells.warn("blank", place,
                     place.describe(cells.paths()) + ": a blank row is skipped. Write NA in it to keep it.");
      }
    };
    split_records(
        path(), segment, dialect_.syntax,
        [&](const CsvRecord& record) {
          if (!blank_lines.empty()) add_blank_rows();
          require_width(record);
          add_row(record.line, [&](Index field) { return record.fields[field]; });
        },
        [&](const CsvRecord& blank) {
          if (cells.use() == Use::predicting && blank.fields.size() == dialect_.names.size())
            blank_lines.push_back(blank.line);
        });
    if (!blank_lines.empty() && !is_followed_only_by(segment, blanks())) add_blank_rows();
    const bool counts_rows = cells.use() == Use::scoring || cells.is_converting;
    if (counts_rows && !keeps_all_rows_ && !chunk.lines.empty()) refuse_totals(segment, chunk.lines.back());
  });
}

}  // namespace lgm
