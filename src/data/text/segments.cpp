#include "data/text/segments.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"

namespace lgm {
namespace {

constexpr Index kSegmentBytes = 1 << 20;
constexpr Index kLongestRecord = 1 << 26;

/// Whether byte `i` ends a line. It also reads the next byte, to tell CR from CRLF.
bool ends_line(std::string_view text, std::size_t i) {
  return static_cast<bool>(static_cast<int>(text[i] == '\n') |
                           (static_cast<int>(text[i] == '\r') & static_cast<int>(text[i + 1] != '\n')));
}

/// Counts the line ends in all the bytes but the last, which serves only to tell CR from CRLF.
Index lines_before_last(std::string_view text) {
  unsigned count = 0;
  for (std::size_t i = 0; i + 1 < text.size(); ++i) count += ends_line(text, i) ? 1 : 0;
  return count;
}

Index count_quotes(std::string_view text) {
  unsigned count = 0;
  for (const char c : text) count += c == '"' ? 1 : 0;
  return count;
}

/// The length of the records that are known to be whole.
std::size_t whole_records(std::string_view text, bool has_quotes) {
  bool is_quoted = has_quotes && count_quotes(text) % 2 == 1;
  for (std::size_t end = text.size(); end > 0; --end) {
    if (!is_quoted && end < text.size() && ends_line(text, end - 1)) return end;
    if (has_quotes && text[end - 1] == '"') is_quoted = !is_quoted;
  }
  return 0;
}

/// Refuses binary formats that users often give as tables, and says how to convert them.
void refuse_known_binary(const std::string& path, std::string_view start) {
  const bool is_parquet = start.starts_with("PAR1");
  if (is_parquet || start.starts_with("ARROW1") || start.starts_with("FEA1")) {
    refuse(
        "{} is a {} file, which lgm does not read.\nConvert it first, as by pandas.read_{}(PATH).to_csv('rows.csv', "
        "index=False).",
        path, is_parquet ? "Parquet" : "Feather", is_parquet ? "parquet" : "feather");
  }
  if (start.starts_with("PK\x03\x04"))
    refuse("{} is a zip archive or a workbook, which lgm does not read.\nUnpack it, or save the sheet as CSV.", path);
}

}  // namespace

std::size_t record_length(std::string_view text, bool has_quotes) {
  bool is_quoted = false;
  for (std::size_t i = 0; i + 1 < text.size(); ++i) {
    if (has_quotes && text[i] == '"') is_quoted = !is_quoted;
    if (!is_quoted && ends_line(text, i)) return i + 1;
  }
  return text.size();
}

Index count_lines(std::string_view text) {
  return lines_before_last(text) + (text.ends_with('\n') || text.ends_with('\r') ? 1 : 0);
}

Segments::Segments(TextStream stream, bool has_quotes, Cut start, Index end)
    : stream_(std::move(stream)), has_quotes_(has_quotes), next_(start), end_(end) {
  if (start.offset < end) stream_.seek(start.offset);
}

std::optional<Segment> Segments::next() {
  buffer_.erase(0, std::exchange(handed_out_, 0));
  const auto fail_at = [&](std::size_t offset, const std::string& cause) {
    const Index line = next_.line + count_lines(std::string_view(buffer_).substr(0, offset));
    refuse_at(line, "{}:{}: {}.", stream_.path(), line, cause);
  };
  while (handed_out_ == 0 && !has_ended_) {
    if (std::ssize(buffer_) >= kLongestRecord) fail_at(0, "the record is longer than 64 MB. Look for a stray quote");
    const Index held = std::ssize(buffer_);
    const Index wanted = std::min(std::max(kSegmentBytes, held), kLongestRecord - held);
    has_ended_ = stream_.read(std::min(wanted, end_ - next_.offset - held), buffer_) < wanted;
    if (!stream_.damage().empty()) fail_at(buffer_.size(), stream_.damage());
    if (const std::size_t zero = buffer_.find('\0', held); zero != std::string::npos) {
      if (next_.offset == 0) refuse_known_binary(stream_.path(), buffer_);
      fail_at(zero, "a zero byte, so this is not UTF-8 text. Save it as CSV, or name its --encoding, such as utf-16");
    }
    handed_out_ = has_ended_ ? buffer_.size() : whole_records(buffer_, has_quotes_);
  }
  if (handed_out_ == 0) return std::nullopt;
  const Segment segment{std::string_view(buffer_).substr(0, handed_out_), next_};
  next_ = {next_.offset + std::ssize(segment.text), next_.line + count_lines(segment.text)};
  return segment;
}

Stretch survey_stretch(TextStream stream, bool has_quotes, Index begin, Index end) {
  Stretch stretch;
  std::string buffer;
  stream.seek(begin);
  stream.read(1, buffer);
  for (Index offset = begin; offset < end; offset += kSegmentBytes) {
    const Index size = std::min(kSegmentBytes, end - offset);
    stream.read(size, buffer);
    buffer.resize(size + 1);
    const Index quotes = has_quotes ? count_quotes(std::string_view(buffer).substr(0, size)) : 0;
    Index seen = stretch.quotes;
    Index lines = stretch.lines;
    const auto lacks_cut = [&](Index parity) { return stretch.first_cut.at(parity % 2).offset == 0; };
    for (Index i = 0; i < size && (lacks_cut(seen) || (quotes > 0 && lacks_cut(seen + 1))); ++i) {
      if (has_quotes && buffer[i] == '"') ++seen;
      if (!ends_line(buffer, i)) continue;
      ++lines;
      if (lacks_cut(seen)) stretch.first_cut.at(seen % 2) = {offset + i + 1, lines};
    }
    stretch.quotes += quotes;
    stretch.lines += lines_before_last(buffer);
    buffer.erase(0, size);
  }
  return stretch;
}

std::pair<Cut, Index> records_of_stretch(std::span<const Stretch> stretches, Index turn, Cut body) {
  Cut start = body;
  Index quotes = 0;
  Index line = body.line;
  for (Index k = 0; k < std::ssize(stretches); ++k) {
    const Cut cut = stretches[k].first_cut.at(quotes % 2);
    if (k == turn && k > 0) start = {cut.offset, line + cut.line};
    if (k == turn && k > 0 && cut.offset == 0) return {start, 0};
    if (k > turn && cut.offset > 0) return {start, cut.offset};
    quotes += stretches[k].quotes;
    line += stretches[k].lines;
  }
  return {start, kEndOfFile};
}

}  // namespace lgm
