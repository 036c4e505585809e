#include "data/csv_reader.hpp"

#include <csv.h>
#include <zlib.h>

#include <algorithm>
#include <filesystem>
#include <memory>

#include "core/error.hpp"

namespace lgm {
namespace {

constexpr std::size_t kBufferBytes = 1 << 18;
constexpr std::size_t kLongestRecord = 1 << 26;

/// Feeds libcsv one line at a time, which is how it knows line numbers, and keeps exceptions out of C frames.
class Tokenizer {
 public:
  Tokenizer(const std::string& path, const std::function<bool(const CsvRecord&)>& visit) : path_(path), visit_(visit) {
    csv_init(&parser_, CSV_STRICT | CSV_STRICT_FINI);
  }
  ~Tokenizer() { csv_free(&parser_); }
  Tokenizer(const Tokenizer&) = delete;
  Tokenizer& operator=(const Tokenizer&) = delete;

  [[nodiscard]] bool wants_more() const { return wants_more_; }
  [[nodiscard]] Index line() const { return line_; }

  void feed(std::string_view bytes) {
    while (wants_more_ && !bytes.empty()) {
      const auto* const end = std::ranges::find_if(bytes, [](char c) { return c == '\n' || c == '\r'; });
      const std::string_view piece = bytes.substr(0, end - bytes.begin() + 1);
      if (record_bytes_ == 0) record_line_ = line_;
      if (record_bytes_ > 0 || piece.find_first_not_of(" \t\r\n") != std::string_view::npos) {
        record_bytes_ += piece.size();
      }
      if (record_bytes_ > kLongestRecord) fail("the record is longer than 64 MB. Is a quote left open?");
      if (csv_parse(&parser_, piece.data(), piece.size(), on_field, on_record, this) != piece.size()) {
        fail("a stray quote. Inside a quoted field, write a quote twice.");
      }
      deliver();
      if (piece.back() == '\r' || (piece.back() == '\n' && !(piece.size() == 1 && after_return_))) ++line_;
      after_return_ = piece.back() == '\r';
      bytes.remove_prefix(piece.size());
    }
  }

  void finish() {
    if (csv_fini(&parser_, on_field, on_record, this) != 0) fail("a quote is never closed.");
    deliver();
    if (columns_ == 0) refuse("{}:1: the file is empty. It needs a header line that names the columns.", path_);
  }

 private:
  static void on_field(void* data, std::size_t size, void* self) {
    auto& tokenizer = *static_cast<Tokenizer*>(self);
    if (size > 0) tokenizer.text_.append(static_cast<const char*>(data), size);
    tokenizer.ends_.push_back(tokenizer.text_.size());
  }
  static void on_record(int /*terminator*/, void* self) { static_cast<Tokenizer*>(self)->is_complete_ = true; }

  [[noreturn]] void fail(const std::string& cause) const {
    refuse("{}:{}: column {}: {}", path_, record_line_, ends_.size() + 1, cause);
  }

  void deliver() {
    if (!is_complete_) return;
    if (!text_.empty() || columns_ == 1) {  // A spreadsheet saves an empty row as bare commas.
      if (columns_ == 0) columns_ = ends_.size();
      if (ends_.size() != columns_) {
        refuse("{}:{}: column {}: the row has {} fields, but the header has {}.", path_, record_line_,
               std::min(ends_.size(), columns_) + 1, ends_.size(), columns_);
      }
      fields_.clear();
      std::size_t start = 0;
      for (const std::size_t end : ends_) {
        fields_.emplace_back(text_.data() + start, end - start);
        start = end;
      }
      wants_more_ = visit_({fields_, record_line_});
    }
    text_.clear();
    ends_.clear();
    is_complete_ = false;
    record_bytes_ = 0;
  }

  const std::string& path_;
  const std::function<bool(const CsvRecord&)>& visit_;
  csv_parser parser_{};
  std::string text_;
  std::vector<std::size_t> ends_;
  std::vector<std::string_view> fields_;
  std::size_t columns_ = 0;
  std::size_t record_bytes_ = 0;
  Index line_ = 1;
  Index record_line_ = 1;
  bool after_return_ = false;
  bool is_complete_ = false;
  bool wants_more_ = true;
};

}  // namespace

void read_csv(const std::string& path, const std::function<bool(const CsvRecord&)>& visit) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) {
    refuse("cannot read {}: {}.", path, error ? error.message() : "it is not an ordinary file");
  }
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) refuse("cannot read {}: {}.", path, std::generic_category().message(errno));
  gzbuffer(file.get(), kBufferBytes);

  Tokenizer tokenizer(path, visit);
  std::string buffer(kBufferBytes, '\0');
  for (bool first = true; tokenizer.wants_more(); first = false) {
    const int size = gzread(file.get(), buffer.data(), kBufferBytes);
    if (size <= 0) {
      int code = Z_OK;
      gzerror(file.get(), &code);
      if (code != Z_OK) refuse("{}:{}: the file is cut short or damaged.", path, tokenizer.line());
      return tokenizer.finish();
    }
    std::string_view bytes(buffer.data(), size);
    if (first && bytes.find('\0') != std::string_view::npos) {
      refuse("{}:1: this is not UTF-8 text. Save it as a UTF-8 CSV file.", path);
    }
    if (first && bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
    tokenizer.feed(bytes);
  }
}

}  // namespace lgm
