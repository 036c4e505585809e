#include "data/text/time_axis.hpp"

#include <chrono>
#include <cmath>
#include <map>
#include <regex>

#include "core/types.hpp"
#include "data/text/fields.hpp"
#include "data/text/names.hpp"

namespace lgm {
namespace {

constexpr int kFirstYear = 1970;

double real_days(int year, int month = 1, int day = 1) {
  return static_cast<double>(std::chrono::sys_days(std::chrono::year(year) / month / 1).time_since_epoch().count() +
                             day - 1);
}

/// The days before a month in a year of 365 or 366.
double days_before(int month, bool is_leap) {
  return real_days(is_leap ? 2000 : 2001, month) - real_days(is_leap ? 2000 : 2001);
}

/// A date of the calendar, in its own days since the start of 1970. The standard one is Julian up to 4 October 1582.
double days_of_date(const std::string& calendar, int days_in_year, int year, int month, int day) {
  constexpr double kStartOfJulianYearOne = -719164;
  if (days_in_year > 0)
    return (year - kFirstYear) * days_in_year +
           (days_in_year == 360 ? 30 * (month - 1) : days_before(month, days_in_year == 366)) + day - 1;
  const bool is_julian = calendar == "julian" ||
                         (calendar != "proleptic_gregorian" && real_days(year, month, day) < real_days(1582, 10, 15));
  if (!is_julian) return real_days(year, month, day);
  return kStartOfJulianYearOne + std::floor(365.25 * (year - 1)) + days_before(month, year % 4 == 0) + day - 1;
}

/// The unit and the origin, in lower case.
std::optional<std::pair<std::string, std::string>> split_at_since(std::string_view units) {
  static const std::regex kSince(R"((\w+) +(?:since|after|from) +(-?\d.*))");
  constexpr std::size_t kLongest = 100;
  if (units.empty() || units.size() > kLongest) return std::nullopt;
  const std::string text = loose_name(units);
  std::smatch parts;
  return std::regex_match(text, parts, kSince) ? std::optional(std::pair(parts.str(1), parts.str(2))) : std::nullopt;
}

}  // namespace

std::optional<double> TimeAxis::units_in_day_of(std::string_view unit) {
  constexpr double kYear = 365.242198781;  // UDUNITS's, of which a month is a twelfth.
  static const std::vector<std::pair<Strings, double>> kUnits{{{"year", "yr"}, 1 / kYear},
                                                              {{"common_year"}, 1.0 / 365},
                                                              {{"month"}, 12 / kYear},
                                                              {{"week"}, 1.0 / 7},
                                                              {{"day", "d"}, 1},
                                                              {{"hour", "hr", "h"}, 24},
                                                              {{"minute", "min"}, 1440},
                                                              {{"second", "sec", "s"}, 86400},
                                                              {{"millisecond", "msec", "ms"}, 86400e3},
                                                              {{"microsecond", "usec", "us"}, 86400e6},
                                                              {{"nanosecond", "nsec", "ns"}, 86400e9}};
  if (unit.size() > 2 && unit.ends_with('s')) unit.remove_suffix(1);
  for (const auto& [names, in_day] : kUnits) {
    if (contains(names, std::string(unit))) return in_day;
  }
  return std::nullopt;
}

bool TimeAxis::counts_from_date(std::string_view units) {
  const auto parts = split_at_since(units);
  return parts && units_in_day_of(parts->first);
}

std::optional<TimeAxis> TimeAxis::parse(std::string_view units, std::string_view calendar) {
  static const std::map<std::string, int> kDaysInYear{
      {"", 0},         {"standard", 0},  {"gregorian", 0},  {"proleptic_gregorian", 0}, {"julian", 0},
      {"noleap", 365}, {"365_day", 365}, {"all_leap", 366}, {"366_day", 366},           {"360_day", 360}};
  // A year, month and day; an hour, minute and second; and the sign, hours and minutes of a zone.
  static const std::regex kOrigin(
      R"((-?\d{1,4})[-/](\d\d?)(?:[-/](\d\d?))?(?:[ t]+(\d\d?)(?::(\d\d?)(?::(\d\d?(?:\.\d*)?))?)?)?)"
      R"( *(?:z|utc|gmt|([-+ ])(\d\d?)(?::?(\d\d))?)?)");
  const auto parts = split_at_since(units);
  const auto kind = kDaysInYear.find(loose_name(calendar));
  const std::optional<double> in_day = parts ? units_in_day_of(parts->first) : std::nullopt;
  std::smatch origin;
  if (!parts || !in_day || kind == kDaysInYear.end() || !std::regex_match(parts->second, origin, kOrigin))
    return std::nullopt;
  const auto number = [&](int k, double otherwise = 0) { return parse_number(origin.str(k)).value_or(otherwise); };
  const auto month = static_cast<int>(number(2));
  const auto day = static_cast<int>(number(3, 1));
  if (month < 1 || month > 12 || day < 1 || day > 31) return std::nullopt;
  const double zone = (origin[7] == "-" ? -60 : 60) * (60 * number(8) + number(9));
  const double seconds = 3600 * number(4) + 60 * number(5) + number(6) - zone;
  TimeAxis axis{days_of_date(kind->first, kind->second, static_cast<int>(number(1)), month, day) + seconds / 86400,
                *in_day, kind->second};
  if (axis.days_in_year > 0 && parts->first.starts_with("month")) axis.units_in_day = 12.0 / axis.days_in_year;
  if (axis.days_in_year > 0 && parts->first.starts_with('y')) axis.units_in_day = 1.0 / axis.days_in_year;
  return axis;
}

/// The whole days are added first, as in `parse_time`, so the result is bit-identical to parsing the time as text.
double TimeAxis::days(double count) const {
  constexpr double kMostYears = 30'000;
  const double whole = std::floor(count / units_in_day);
  const double fraction = (count - whole * units_in_day) / units_in_day;
  const double years = days_in_year > 0 ? std::floor((origin + whole + fraction) / days_in_year) : kNaN;
  if (!(std::abs(years) < kMostYears)) return origin + whole + fraction;
  const int year = kFirstYear + static_cast<int>(years);
  const double length = real_days(year + 1) - real_days(year);
  const double day = origin + whole - years * days_in_year;
  if (days_in_year != 365) return real_days(year) + (day + fraction) * length / days_in_year;
  return real_days(year) + day + (day + fraction >= days_before(3, false) ? length - 365 : 0) + fraction;
}

}  // namespace lgm
