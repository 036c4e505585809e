#include "data/text/dialect.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "core/error.hpp"
#include "data/text/csv_records.hpp"

namespace lgm {
namespace {

constexpr Index kRowsThatDecide = 1000;
constexpr Index kMostFieldsThatDecide = 1'000'000;
constexpr Index kMostTitleLines = 50;

/// The records that hold more than spaces. The last may be cut short inside quotes.
std::vector<Segment> records_of(const Top& top, Quotes quotes) {
  std::vector<Segment> records;
  Cut start = top.start;
  for (std::string_view text = top.text; !text.empty() && std::ssize(records) <= kRowsThatDecide;) {
    const std::string_view record = text.substr(0, record_length(text, quotes == Quotes::doubled));
    if (record.find_first_not_of(" \t\r\n") != std::string_view::npos) records.push_back({record, start});
    start = {start.offset + std::ssize(record), start.line + count_lines(record)};
    text.remove_prefix(record.size());
  }
  return records;
}

/// The commonest width and how many rows have it. Of equally common ones, that which is met last.
std::pair<Index, Index> usual_width(const std::vector<Index>& widths) {
  std::map<Index, Index> rows;
  Index usual = 0;
  for (const Index width : widths) {
    if (++rows[width] >= rows[usual]) usual = width;
  }
  return {usual, rows[usual]};
}

Index width_of(std::string_view record, CsvSyntax syntax) {
  Index width = 1;
  bool is_quoted = false;
  char before = syntax.delimiter;
  for (const char c : record) {
    const bool is_escaped = syntax.quotes == Quotes::backslash && before == '\\';
    const bool is_text = syntax.quotes == Quotes::literal && !is_quoted && before != syntax.delimiter && before != '"';
    is_quoted = is_quoted != (c == '"' && !is_escaped && !is_text);
    width += !is_quoted && c == syntax.delimiter ? 1 : 0;
    before = c;
  }
  return width;
}

/// The delimiter that cuts the most records into the same number of fields.
char find_delimiter(const std::string& path, const std::vector<Segment>& records, Quotes quotes) {
  std::vector<std::pair<Index, char>> scores{{0, ','}};
  for (const char delimiter : {',', ';', '\t', '|', ' '}) {
    if (delimiter == ' ' && scores.size() > 1) break;  // Spaces only where nothing else separates.
    std::vector<Index> widths;
    widths.reserve(records.size());
    for (const Segment& record : records) widths.push_back(width_of(record.text, {delimiter, quotes}));
    const auto [width, rows] = usual_width(widths);
    // If R wrote row names, the header is one field short. A header also has no decimal commas.
    const bool has_short_header = widths[0] > 1 && widths[0] == width - 1;
    if (width > 1 && (delimiter != ' ' || (widths[0] > 1 && rows + 1 >= std::ssize(records))))
      scores.emplace_back(2 * rows + (has_short_header ? 1 : 0), delimiter);
  }
  std::ranges::sort(scores, std::greater());
  if (scores.size() > 1 && scores[0].first == scores[1].first) {
    const auto shown = [](char c) { return c == '\t' ? std::string("tab") : fmt::format("'{}'", c); };
    refuse("{}:{}: both {} and {} could separate the fields. Say which with --delimiter.", path, records[0].start.line,
           shown(scores[0].second), shown(scores[1].second));
  }
  return scores[0].second;
}

CsvSyntax syntax_with(Quotes quotes, const std::string& path, const Top& top, const Reading& reading) {
  if (!reading.delimiter.empty()) return {reading.delimiter[0], quotes};
  const std::vector<Segment> records = records_of(top, quotes);
  return {records.empty() ? ',' : find_delimiter(path, records, quotes), quotes};
}

/// Whether this style of quoting parses all the first records. A literal quote at the start of a field counts as a
/// failure, because it could equally be an opening quote that is never closed.
bool explains(Quotes quotes, const std::string& path, const Top& top, const Reading& reading) try {
  const CsvSyntax syntax = syntax_with(quotes, path, top, reading);
  bool starts_with_quote = false;
  for (const Segment& each : records_of(top, quotes)) {
    split_records(path, each, syntax, [&](const CsvRecord& record) {
      for (const std::string_view field : record.fields) starts_with_quote |= field.starts_with('"');
    });
  }
  return quotes != Quotes::literal || !starts_with_quote;
} catch (const InputError&) {
  return false;
}

CsvSyntax find_syntax(const std::string& path, const Top& top, const Reading& reading) {
  constexpr std::array<std::pair<Quotes, std::string_view>, 3> kWays{
      {{Quotes::doubled, "doubled"}, {Quotes::backslash, "backslash"}, {Quotes::literal, "literal"}}};
  const bool is_open = reading.quotes.empty() && top.text.find('"') != std::string::npos;
  for (const auto& [quotes, name] : kWays) {
    if (name == reading.quotes || (is_open && explains(quotes, path, top, reading)))
      return syntax_with(quotes, path, top, reading);
  }
  return syntax_with(Quotes::doubled, path, top, reading);
}

struct Row {
  Strings fields;
  Segment record;
};

/// Splits the records up to the first fault; a later fault is reported when its row is read.
std::vector<Row> split_rows(const std::string& path, const std::vector<Segment>& records, CsvSyntax syntax) {
  std::vector<Row> rows;
  Index fields = 0;
  try {
    for (std::size_t k = 0; k < records.size() && fields < kMostFieldsThatDecide; ++k) {
      split_records(path, records[k], syntax, [&](const CsvRecord& record) {
        rows.push_back({Strings(record.fields.begin(), record.fields.end()), records[k]});
        fields += std::ssize(record.fields);
      });
    }
  } catch (const InputError& error) {
    if (rows.empty()) refuse("{}\nIf this line is not the header, pass over it with --skip-rows.", error.what());
  }
  return rows;
}

/// Recognises the header among the first rows, by the shape of the rows below.
class HeaderFinder {
 public:
  HeaderFinder(const std::vector<Row>& rows, char delimiter) : rows_(rows), delimiter_(delimiter) {
    std::vector<Index> widths;
    widths.reserve(rows.size());
    for (const Row& row : rows) widths.push_back(std::ssize(row.fields));
    has_data_.resize(usual_width(widths).first);
    for (std::size_t k = rows.size() / 2; k < rows.size(); ++k) {
      for (std::size_t c = 0; is_usual(rows[k]) && c < has_data_.size(); ++c) {
        if (!rows[k].fields[c].empty()) has_data_[c] = true;
      }
    }
  }

  /// The names that row k gives the fields of the rows below.
  [[nodiscard]] Strings names_in(std::size_t k) const {
    Strings names = rows_[k].fields;
    // NumPy writes a header as a comment.
    if (names[0].starts_with("# ")) names[0].erase(0, 2);
    if (names[0] == "#" && delimiter_ == ' ') names.erase(names.begin());
    if (names.size() + 1 != has_data_.size()) return names;
    if (!has_data_.back()) {
      names.emplace_back();
    } else if (has_row_names_below(k)) {
      names.emplace(names.begin());
    }
    return names;
  }

  /// The first row that names every column with data, but for an index. A title does not, even padded by a spreadsheet.
  [[nodiscard]] std::size_t find() const {
    for (std::size_t k = 0; k + 1 < rows_.size() && k <= kMostTitleLines; ++k) {
      const Strings names = names_in(k);
      bool names_all = names.size() == has_data_.size();
      for (std::size_t c = 1; names_all && c < names.size(); ++c) names_all = !has_data_[c] || !names[c].empty();
      if (names_all) return std::ranges::any_of(names, looks_numeric) ? 0 : k;
    }
    return 0;
  }

 private:
  [[nodiscard]] bool is_usual(const Row& row) const { return row.fields.size() == has_data_.size(); }

  /// Whether the rows start with row names, as R's write.table writes them. With commas they must be quoted: a decimal
  /// comma would also add a field.
  [[nodiscard]] bool has_row_names_below(std::size_t header) const {
    std::set<std::string_view> seen;
    return std::all_of(rows_.begin() + static_cast<Index>(header) + 1, rows_.end(), [&](const Row& row) {
      const bool is_name = (delimiter_ != ',' || row.record.text[0] == '"') && seen.insert(row.fields[0]).second;
      // A short title above a header has the same shape, but no number below it.
      return is_name &&
             (&row != &rows_[header + 1] || std::any_of(row.fields.begin() + 1, row.fields.end(), looks_numeric));
    });
  }

  const std::vector<Row>& rows_;
  char delimiter_;
  std::vector<bool> has_data_;
};

/// Chooses a decimal comma only on clear evidence. An ambiguous 1,234 is not evidence, and is refused when it is read.
char find_decimal_mark(const std::vector<Strings>& rows) {
  Index commas = 0;
  Index points = 0;
  for (const Strings& row : rows) {
    for (const std::string& field : row) {
      if (field.find_first_of(".,") == std::string::npos) continue;
      const bool with_point = parse_number(field, {'.', true}).has_value();
      const bool with_comma = parse_number(field, {',', true}).has_value();
      if (with_point != with_comma) ++(with_point ? points : commas);
    }
  }
  return commas > points ? ',' : '.';
}

}  // namespace

Top read_top(const std::string& path, const Reading& reading) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  constexpr std::size_t kEnoughBytes = 1 << 23;
  const Index first_line = 1 + std::max<Index>(reading.skip_rows, 0);
  Segments segments(TextStream(path, reading.encoding), false);
  Top top;
  while (const auto segment = segments.next()) {
    std::string_view text = segment->text;
    if (segment->start.offset == 0 && text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
    Index line = segment->start.line;
    for (; line < first_line && !text.empty(); ++line) text.remove_prefix(record_length(text, false));
    if (top.text.empty()) top.start = {segment->start.offset + std::ssize(segment->text) - std::ssize(text), line};
    top.text += text;
    if (top.text.size() > kEnoughBytes || count_lines(top.text) > kRowsThatDecide) break;
  }
  return top;
}

Dialect find_dialect(const std::string& path, const Top& top, const Reading& reading) {
  Dialect dialect{find_syntax(path, top, reading)};
  std::vector<Row> rows = split_rows(path, records_of(top, dialect.syntax.quotes), dialect.syntax);
  if (rows.empty()) {
    refuse("{}:{}: the file is empty{}. It needs a header line that names the columns.", path, top.start.line,
           reading.skip_rows > 0 ? " below --skip-rows" : "");
  }
  const HeaderFinder finder(rows, dialect.syntax.delimiter);
  const std::size_t header = reading.skip_rows < 0 ? finder.find() : 0;
  const Segment& record = rows[header].record;
  dialect.names = finder.names_in(header);
  dialect.header_line = record.start.line;
  dialect.has_title = header > 0;
  dialect.body = {record.start.offset + std::ssize(record.text), record.start.line + count_lines(record.text)};
  for (std::size_t k = header + 1; k < rows.size(); ++k) {
    if (rows[k].fields.size() == dialect.names.size()) dialect.first_rows.push_back(std::move(rows[k].fields));
  }
  dialect.decimal =
      reading.decimal.empty() ? Decimal{find_decimal_mark(dialect.first_rows)} : Decimal{reading.decimal[0], true};
  return dialect;
}

}  // namespace lgm
