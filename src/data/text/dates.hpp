#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace lgm {

/// An ISO 8601 date, time or both, in days since 1970. A time without a zone is taken as UTC.
std::optional<double> parse_time(std::string_view field);

/// Whether it is a date in any usual form, such as 01/02/2024, whose meaning may depend on the country.
bool looks_like_date(std::string_view field);

/// The inverse of `parse_time`, to the second.
std::string format_time(double days);

}  // namespace lgm
