#include "data/text/csv_records.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "data/text/fields.hpp"

namespace lgm {
namespace {

using Fields = std::vector<std::string_view>;

/// Splits a record that has quotes, by RFC 4180 but with padding allowed around a field.
class Unquoter {
 public:
  explicit Unquoter(char delimiter) : delimiter_(delimiter), padding_(" \t") { std::erase(padding_, delimiter); }

  /// Returns the fault that follows `fields`, or null. The fields last until the next call.
  const char* split(std::string_view record, Fields& fields) {
    constexpr const char* kStray =
        "a stray quote. A field that holds a quote is put in quotes, with its own written twice";
    text_.clear();
    text_.reserve(record.size());  // So that no field moves.
    const std::array ends{delimiter_, '\r', '\n', '"'};
    for (rest_ = record;; rest_.remove_prefix(1)) {
      take(rest_.find_first_not_of(padding_));
      std::string_view field;
      if (rest_.starts_with('"')) {
        if (!take_quoted(field)) return "a quote is never closed";
        take(rest_.find_first_not_of(padding_));
      } else {
        field = trimmed(take(rest_.find_first_of(ends.data(), 0, ends.size())));
      }
      const bool is_last = rest_.empty() || rest_[0] == '\r' || rest_[0] == '\n';
      if (!is_last && rest_[0] != delimiter_) return kStray;
      if (std::ssize(fields) <= kMostColumns) fields.push_back(field);
      if (is_last) return nullptr;
    }
  }

 private:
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
      if (take(1).empty()) return false;
    }
    field = std::string_view(text_).substr(start);
    return true;
  }

  char delimiter_;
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
    const std::string_view field(text.data() + start, i - start);
    const bool may_be_padded = !field.empty() && (field.front() <= ' ' || field.back() <= ' ');
    if (std::ssize(fields) <= kMostColumns) fields.push_back(may_be_padded ? trimmed(field) : field);
    if (ends_line) return std::min(text.size(), i + (text.substr(i).starts_with("\r\n") ? 2 : 1));
    start = i + 1;
  }
}

}  // namespace

void split_records(const std::string& path, const Segment& segment, char delimiter,
                   const std::function<void(const CsvRecord&)>& visit,
                   const std::function<void(const CsvRecord&)>& on_blank) {
  Unquoter unquoter(delimiter);
  Fields fields;
  Index line = segment.start.line;
  for (std::string_view text = segment.text; !text.empty(); fields.clear()) {
    std::size_t length = split_plain(text, delimiter, fields);
    Index lines = 1;
    if (length == 0) {
      fields.clear();
      length = record_length(text, true);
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
