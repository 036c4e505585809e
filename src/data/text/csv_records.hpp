#pragma once

#include <functional>

#include "data/text/segments.hpp"

namespace lgm {

struct CsvRecord {
  std::span<const std::string_view> fields;  ///< Unquoted, or else trimmed.
  Index line;                                ///< Where the record starts.
};

/// Hands each record that has any text to `visit`, and any other to `on_blank`: a spreadsheet saves an empty row as
/// bare delimiters. Refuses wrong quoting.
void split_records(const std::string& path, const Segment& segment, char delimiter,
                   const std::function<void(const CsvRecord&)>& visit,
                   const std::function<void(const CsvRecord&)>& on_blank = {});

}  // namespace lgm
