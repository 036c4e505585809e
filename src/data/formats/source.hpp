// A data file of any format.
#pragma once

#include "core/spec.hpp"
#include "data/cells.hpp"
#include "data/text/segments.hpp"

namespace lgm {

/// One rank's part of a file: the fraction from `from` / `size` to `to` / `size`. By default, all of it.
struct Share {
  Index file = 0;
  Index from = 0;
  Index to = 1;
  Index size = 1;
  Index turn = 0;  ///< This rank's position among the ranks that share the file.
  Index sharers = 1;
  std::vector<Stretch> stretches;  ///< The result of each sharer's Source::survey.
  /// If it is not 0, the bytes from `from` to `to` are whole records of text that start on this line, and are one
  /// chunk.
  Index first_line = 0;

  /// This share's range out of `count` items, such as rows.
  [[nodiscard]] std::pair<Index, Index> of(Index count) const;
};

/// The first rows, as text.
struct Preview {
  std::vector<Strings> rows;
  Decimal decimal;
  Strings categorical;  ///< The columns that the file itself declares so.
};

using ChunkSink = std::function<void(Chunk&)>;

class Source {
 public:
  virtual ~Source() = default;

  [[nodiscard]] virtual const Header& header() const = 0;
  [[nodiscard]] virtual Preview preview() = 0;
  /// The categories of a field, if it has an order of its own for them.
  [[nodiscard]] virtual Strings level_order(Index /*field*/) const { return {}; }
  /// The number of rows, if the file can be read by row number.
  [[nodiscard]] virtual std::optional<Index> row_count() const { return std::nullopt; }
  /// Counts the quotes and line ends in a share, from which the other sharers find where their first records start.
  [[nodiscard]] virtual Stretch survey(const Share& /*share*/) const { return {}; }
  /// Passes the share's rows to `sink` in chunks. Any chunk after one with a fault is irrelevant.
  virtual void read(const Share& share, Cells& cells, const ChunkSink& sink) = 0;
};

/// Detects the format from the file's content, not its name. `numbered` is the schema's, if there is one yet.
std::unique_ptr<Source> open_source(const std::string& path, const Reading& reading, const Numbered& numbered = {});

}  // namespace lgm
