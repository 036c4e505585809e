#include "data/text/csv_records.hpp"

#include <csv.h>

#include <algorithm>

#include "core/error.hpp"
#include "data/text/fields.hpp"

namespace lgm {
namespace {

using Fields = std::vector<std::string_view>;

/// libcsv, for the records that have quotes.
class Unquoter {
 public:
  explicit Unquoter(char delimiter) {
    csv_init(&parser_, CSV_STRICT | CSV_STRICT_FINI);
    csv_set_delim(&parser_, delimiter);
    csv_set_blk_size(&parser_, 1 << 16);
    if (delimiter == ' ') csv_set_space_func(&parser_, [](unsigned char c) { return c == '\t' ? 1 : 0; });
    if (delimiter == '\t') csv_set_space_func(&parser_, [](unsigned char c) { return c == ' ' ? 1 : 0; });
  }
  ~Unquoter() { csv_free(&parser_); }
  Unquoter(const Unquoter&) = delete;
  Unquoter& operator=(const Unquoter&) = delete;

  /// Returns the fault that follows `fields`, or null. The fields last until the next call.
  const char* split(std::string_view record, Fields& fields) {
    fields_ = &fields;
    text_.clear();
    text_.reserve(record.size());  // So that no field moves.
    if (csv_parse(&parser_, record.data(), record.size(), on_field, nullptr, this) != record.size()) {
      return "a stray quote. A field that holds a quote is put in quotes, with its own written twice";
    }
    return csv_fini(&parser_, on_field, nullptr, this) != 0 ? "a quote is never closed" : nullptr;
  }

 private:
  static void on_field(void* data, std::size_t size, void* unquoter) {
    auto& self = *static_cast<Unquoter*>(unquoter);
    if (std::ssize(*self.fields_) > kMostColumns) return;
    self.fields_->emplace_back(self.text_.data() + self.text_.size(), size);
    if (size > 0) self.text_.append(static_cast<const char*>(data), size);
  }

  csv_parser parser_{};
  std::string text_;
  Fields* fields_ = nullptr;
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
