#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace lgm {

/// An ISO 8601 date, time or both, in days since 1970. A time without a zone is taken as UTC.
std::optional<double> parse_time(std::string_view field);

/// Whether it is a date in any usual form, such as 01/02/2024, whose meaning may depend on the country.
bool looks_like_date(std::string_view field);

/// Times that are counted in some unit from an origin, as netCDF's are.
struct TimeAxis {
  double origin;  ///< In days since 1970.
  double units_in_day;

  /// From a text such as "hours since 2020-01-01". It is nothing for any other units.
  static std::optional<TimeAxis> parse(std::string_view units);
  [[nodiscard]] double days(double count) const;
};

/// The inverse of `parse_time`, to the second.
std::string format_time(double days);

}  // namespace lgm
