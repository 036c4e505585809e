// Cutting text between its records. A line ends with LF, CRLF or CR, and a record at a line end outside quotes.
#pragma once

#include <array>
#include <optional>

#include "data/text/stream.hpp"

namespace lgm {

inline constexpr Index kEndOfFile = std::numeric_limits<Index>::max();

/// The start of a record.
struct Cut {
  Index offset = 0;
  Index line = 1;
};

/// Whole records.
struct Segment {
  std::string_view text;
  Cut start;
};

/// The length of the first record, its line end included. Unless `has_quotes`, that is the first line.
std::size_t record_length(std::string_view text, bool has_quotes);
Index count_lines(std::string_view text);

/// Reads from a cut to an offset, about a megabyte at a time. Refuses damage, and a record of over 64 MB.
class Segments {
 public:
  Segments(TextStream stream, bool has_quotes, Cut start = {}, Index end = kEndOfFile);

  /// The next segment, whose text is valid until the next call.
  std::optional<Segment> next();

 private:
  TextStream stream_;
  bool has_quotes_;
  Cut next_;
  Index end_;
  std::string buffer_;
  std::size_t handed_out_ = 0;
  bool has_ended_ = false;
};

/// What one rank can tell of its range of bytes without knowing whether it starts inside quotes.
struct Stretch {
  Index quotes = 0;
  Index lines = 0;
  /// The first cut after an even, and after an odd number of its quotes, with lines counted from 0. Offset 0 if none.
  std::array<Cut, 2> first_cut;
};

Stretch survey_stretch(TextStream stream, bool has_quotes, Index begin, Index end);

/// The records that stretch number `turn` reads, as (start, end), given all the stretches from `body` on.
std::pair<Cut, Index> records_of_stretch(std::span<const Stretch> stretches, Index turn, Cut body);

}  // namespace lgm
