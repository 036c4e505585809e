// What the text of one field means.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace lgm {

/// Empty, or a usual spelling of NA.
bool is_missing(std::string_view field);

/// A finite number. TRUE and FALSE are 1 and 0.
std::optional<double> parse_number(std::string_view field);

/// A category's name. "2.0" is "2", since programs write whole numbers either way.
std::string_view level_name(std::string_view field);

/// The order of categories: numbers by value, then text by its bytes.
bool level_precedes(const std::string& a, const std::string& b);

bool is_utf8(const std::string& text);

/// The field in quotes, short and on one line, for a message.
std::string quoted_field(std::string_view field);

/// Text as one field of a CSV file, in a form that a spreadsheet does not take for a formula.
std::string csv_text(std::string_view text);

}  // namespace lgm
