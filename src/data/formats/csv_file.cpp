#include "data/formats/csv_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "data/text/names.hpp"

namespace lgm {
namespace {

bool names_a_total(std::string_view field) {
  return contains({"total", "totals", "total:", "grand total", "sum"}, loose_name(field));
}

}  // namespace

CsvFile::CsvFile(const std::string& path, const Top& top, const Reading& reading)
    : CsvFile(path, reading.encoding, find_dialect(path, top, reading)) {}

CsvFile::CsvFile(const std::string& path, const std::string& encoding, Dialect dialect)
    : TextFile(path, encoding, dialect.syntax.spans_lines(), dialect.body),
      dialect_(std::move(dialect)),
      header_(fmt::format("{}:{}", path, dialect_.header_line), dialect_.names,
              std::ranges::all_of(dialect_.names, looks_numeric)
                  ? "The file needs a first line that names its columns."
                  : "If that is not the header, give --skip-rows or --delimiter.") {}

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
  each_segment({}, [&](const Segment& segment, bool /*ends_file*/) {
    split_records(path(), segment, dialect_.syntax, [&](const CsvRecord& record) {
      require_width(record);
      visit(record);
    });
  });
}

void CsvFile::read(const Share& share, Cells& cells, const ChunkSink& sink) {
  if (dialect_.has_title) {
    cells.warn("title", {share.file},
               header_.where() + ": this line is taken for the header, and the text above it is skipped.");
  }
  const std::optional<Index> id = cells.id_field(header_);
  read_chunks(share, cells, sink, [&](const Segment& segment, bool ends_file, const auto& fields, Chunk& chunk) {
    std::string first_field;
    split_records(
        path(), segment, dialect_.syntax,
        [&](const CsvRecord& record) {
          require_width(record);
          const Place place{share.file, record.line};
          for (Index c = 0; c < std::ssize(fields); ++c) {
            if (fields[c])
              chunk.columns.dense[c].push_back(cells.from_text(c, record.fields[*fields[c]], dialect_.decimal, place));
          }
          if (id) chunk.columns.ids.emplace_back(record.fields[*id]);
          chunk.lines.push_back(record.line);
          if (ends_file) first_field = record.fields[0];
        },
        [&](const CsvRecord& blank) {
          // It may be a row whose every value is missing, and then the predictions below it move up.
          if (cells.use() != Use::predicting || blank.fields.size() != dialect_.names.size()) return;
          const Place place{share.file, blank.line};
          cells.warn("blank", place,
                     place.describe(cells.paths()) + ": a blank row is skipped. Write NA in it to keep it.");
        });
    if (!names_a_total(first_field)) return;
    const Place last{share.file, chunk.lines.back()};
    cells.warn("total", last,
               fmt::format("{}: the last row starts with {}. It is read as data: remove it if it holds totals.",
                           last.describe(cells.paths()), quoted_field(first_field)));
  });
}

}  // namespace lgm
