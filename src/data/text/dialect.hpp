#pragma once

#include "core/spec.hpp"
#include "data/text/csv_records.hpp"
#include "data/text/fields.hpp"
#include "data/text/segments.hpp"

namespace lgm {

/// The first lines of a text file, without a byte-order mark and what --skip-rows skips.
struct Top {
  std::string text;
  Cut start;
};
Top read_top(const std::string& path, const Reading& reading);

/// How a table is written.
struct Dialect {
  CsvSyntax syntax;
  Decimal decimal;
  Strings names;  ///< One for each field of a row; empty for row names.
  Index header_line = 0;
  bool has_title = false;  ///< Whether text above the header was passed over unasked.
  Cut body;
  std::vector<Strings> first_rows;
};

/// Finds from the top of the file what `reading` leaves open. Refuses what is ambiguous, and names the option.
Dialect find_dialect(const std::string& path, const Top& top, const Reading& reading);

}  // namespace lgm
