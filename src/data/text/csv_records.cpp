#include "data/text/csv_records.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "data/text/fields.hpp"

namespace lgm {
namespace {

using Fields = std::vector<std::string_view>;

/// Splits a record that has quotes. Padding is allowed around a field.
class Unquoter {
 public:
  explicit Unquoter(CsvSyntax syntax) : delimiter_(syntax.delimiter), quotes_(syntax.quotes), padding_(" \t") {
    std::erase(padding_, delimiter_);
  }

  /// Returns the fault that follows `fields`, or null. The fields last until the next call.
  const char* split(std::string_view record, Fields& fields) {
    constexpr const char* kStray =
        "a stray quote. A field that holds a quote is put in quotes, with its own written twice.\n"
        "If the file writes them in another way, say which with --quotes";
    text_.clear();
    text_.reserve(record.size());  // So that no field moves.
    const bool is_literal = quotes_ == Quotes::literal;
    const std::array ends{delimiter_, '\r', '\n', is_literal ? delimiter_ : '"'};
    for (rest_ = record;; rest_.remove_prefix(1)) {
      take(rest_.find_first_not_of(padding_));
      std::string_view field;
      const auto [start, kept] = std::pair(rest_, text_.size());
      bool is_quoted = rest_.starts_with('"');
      if (is_quoted) {
        const bool is_closed = take_quoted(field);
        if (!is_closed && !is_literal) return "a quote is never closed";
        take(rest_.find_first_not_of(padding_));
        is_quoted = !is_literal || (is_closed && is_at_field_end());
      }
      if (!is_quoted) {
        rest_ = start;
        text_.resize(kept);
        field = trimmed(take(rest_.find_first_of(ends.data(), 0, ends.size())));
      }
      if (!is_at_field_end()) return kStray;
      if (std::ssize(fields) <= kMostColumns) fields.push_back(field);
      if (!rest_.starts_with(delimiter_)) return nullptr;
    }
  }

 private:
  [[nodiscard]] bool is_at_field_end() const {
    return rest_.empty() || rest_[0] == '\r' || rest_[0] == '\n' || rest_[0] == delimiter_;
  }

  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool take_quoted(std::string_view& field) {
    const std::size_t start = text_.size();
    for (bool is_first = true; rest_.starts_with('"'); is_first = false) {
      take(1);
      if (!is_first) text_ += '"';
      text_ += take(rest_.find('"'));
      while (quotes_ == Quotes::backslash && text_.size() > start && text_.back() == '\\' && !take(1).empty()) {
        text_.back() = '"';
        text_ += take(rest_.find('"'));
      }
      if (take(1).empty()) return false;
    }
    field = std::string_view(text_).substr(start);
    return true;
  }

  char delimiter_;
  Quotes quotes_;
  std::string padding_;
  std::string text_;
  std::string_view rest_;
};

/// Splits the first line in place and returns its length, or 0 if it has a quote.
std::size_t split_plain(std::string_view text, char delimiter, Fields& fields) {
  for (std::size_t start = 0, i = 0;; ++i) {
    const char c = i < text.size() ? text[i] : '\n';
    if (c > '"' && c != delimiter) continue;
    if (c == '"') return 0;
    const bool ends_line = c == '\n' || c == '\r';
    if (!ends_line && c != delimiter) continue;
    if (std::ssize(fields) <= kMostColumns) {
      std::string_view& field = fields.emplace_back(text.data() + start, i - start);
      if (i > start && (text[start] <= ' ' || text[i - 1] <= ' ')) field = trimmed(field);
    }
    if (ends_line) return std::min(text.size(), i + (text.substr(i).starts_with("\r\n") ? 2 : 1));
    start = i + 1;
  }
}

}  // namespace

void split_records(const std::string& path, const Segment& segment, CsvSyntax syntax,
                   const std::function<void(const CsvRecord&)>& visit,
                   const std::function<void(const CsvRecord&)>& on_blank) {
  Unquoter unquoter(syntax);
  Fields fields;
  Index line = segment.start.line;
  for (std::string_view text = segment.text; !text.empty(); fields.clear()) {
    std::size_t length = split_plain(text, syntax.delimiter, fields);
    Index lines = 1;
    if (length == 0) {
      fields.clear();
      length = record_length(text, syntax.spans_lines());
      lines = count_lines(text.substr(0, length));
      if (const char* fault = unquoter.split(text.substr(0, length), fields)) {
        refuse_at(line, "{}:{}: column {}: {}.", path, line, fields.size() + 1, fault);
      }
    }
    if (std::ssize(fields) > kMostColumns) {
      refuse_at(line, "{}:{}: a table has at most {} columns. LIBSVM takes more.", path, line, kMostColumns);
    }
    // In a file of one column, "" is how a missing value is written.
    const bool is_empty_value = fields.size() == 1 && text[0] == '"';
    if (is_empty_value || !std::ranges::all_of(fields, &std::string_view::empty)) {
      visit({fields, line});
    } else if (on_blank) {
      on_blank({fields, line});
    }
    line += lines;
    text.remove_prefix(length);
  }
}

}  // namespace lgm
