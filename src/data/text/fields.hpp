// What the text of one field means.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace lgm {

/// How a file writes its numbers.
struct Decimal {
  char mark = '.';
  bool allows_groups = false;  ///< As in 1,234.5. Only once the user has named the mark: 1,234 alone is ambiguous.
};

std::string_view trimmed(std::string_view field);

/// Empty, or a usual spelling of NA.
bool is_missing(std::string_view field);

std::optional<bool> parse_boolean(std::string_view field);

/// A finite number. TRUE and FALSE are 1 and 0.
std::optional<double> parse_number(std::string_view field, Decimal decimal = {});

/// Whether a person would take it for a number, as "1 234,5", "(12)" or "5%", though `parse_number` may not.
bool looks_numeric(std::string_view field);

/// The field in quotes, short and on one line, for a message.
std::string quoted_field(std::string_view field);

/// Text as one field of a CSV file, in a form that a spreadsheet does not take for a formula.
std::string csv_text(std::string_view text);

}  // namespace lgm
