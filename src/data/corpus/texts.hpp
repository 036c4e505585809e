// One text for each row of a table, or for each line of some files.
#pragma once

#include "data/row_map.hpp"
#include "data/views.hpp"

namespace lgm {

/// Files or a table in memory, from which one text is read for each row.
struct TextSource {
  Strings paths;
  Reading reading;
  DataView view;
  std::optional<std::string> column;  ///< Without it, each line of the files is a text.
  std::string option;                 ///< The option that names the column, for messages.
  bool keeps_blank_rows = false;      ///< As in Cells.

  [[nodiscard]] std::string name() const { return is_in_memory(view) ? "the data in memory" : paths[0]; }
};

struct TextRows {
  std::vector<Extent> own;
  std::vector<Extent> all;

  [[nodiscard]] Index total() const { return all.empty() ? 0 : all.back().first_row + all.back().rows_kept; }
  /// The global row of each text that this rank read.
  [[nodiscard]] std::vector<Index> numbers() const;
};

/// Collective. Visits this rank's texts, whose places are known at once but whose global rows only at the end.
TextRows each_text(Cluster& cluster, const TextSource& source,
                   const std::function<void(std::string_view, const Place&)>& visit);

/// Reads the texts of files again, by their global rows.
std::function<Strings(Index first, Index count)> texts_again(const TextSource& source, std::vector<Extent> all);

}  // namespace lgm
