#pragma once

#include <functional>

#include "data/text/segments.hpp"

namespace lgm {

/// How a file writes a quote that is part of a field. Only `doubled` lets a field span lines.
enum class Quotes {
  doubled,    ///< "7"" disk", as RFC 4180 has it.
  backslash,  ///< "7\" disk", as R's write.table does.
  literal,    ///< 7" disk. A field that is well quoted as a whole still loses its quotes.
};

struct CsvSyntax {
  char delimiter = ',';
  Quotes quotes = Quotes::doubled;

  [[nodiscard]] bool spans_lines() const { return quotes == Quotes::doubled; }
};

struct CsvRecord {
  std::span<const std::string_view> fields;  ///< Unquoted, or else trimmed.
  Index line;                                ///< Where the record starts.
};

/// Hands each record that has any text to `visit`, and any other to `on_blank`: a spreadsheet saves an empty row as
/// bare delimiters. Refuses wrong quoting.
void split_records(const std::string& path, const Segment& segment, CsvSyntax syntax,
                   const std::function<void(const CsvRecord&)>& visit,
                   const std::function<void(const CsvRecord&)>& on_blank = {});

}  // namespace lgm
