#pragma once

#include <optional>
#include <string_view>

namespace lgm {

/// Times that are counted in some unit from an origin, as netCDF's are (the CF conventions, section 4.4).
struct TimeAxis {
  double origin;  ///< In the calendar's own days since the start of 1970.
  double units_in_day;
  int days_in_year = 0;  ///< For a model's calendar, whose years are all alike: 360, 365 or 366. Otherwise 0.

  /// Whether the units are some unit of time since a date, whether or not `parse` can read that date.
  static bool counts_from_date(std::string_view units);
  /// From a text such as "hours since 2020-1-1 0:0:0". It is nothing for any other units, or an unknown calendar.
  static std::optional<TimeAxis> parse(std::string_view units, std::string_view calendar = "");
  /// How many of a unit such as "hours" or "ns" make a day.
  static std::optional<double> units_in_day_of(std::string_view unit);

  /// In real days since 1970. Without leap years, a time keeps its date. The years of 360 and 366 days have dates that
  /// the real year lacks, so there a time keeps its share of the year.
  [[nodiscard]] double days(double count) const;
};

}  // namespace lgm
