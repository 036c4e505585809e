#include "data/text/dates.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <regex>

#include "data/text/fields.hpp"

namespace lgm {
namespace {

constexpr int kSecondsInDay = 86400;

/// Takes the parts of a date off the front of a text. Once a part is absent, it stays failed.
class Cursor {
 public:
  explicit Cursor(std::string_view text) : rest_(text) {}

  [[nodiscard]] bool is_done() const { return rest_.empty(); }
  [[nodiscard]] bool has_failed() const { return has_failed_; }
  [[nodiscard]] bool at_digit() const { return !rest_.empty() && rest_[0] >= '0' && rest_[0] <= '9'; }

  bool skip(std::string_view one_of) {
    const bool found = !rest_.empty() && one_of.find(rest_[0]) != std::string_view::npos;
    if (found) rest_.remove_prefix(1);
    return found;
  }
  void expect(std::string_view one_of) { has_failed_ = !skip(one_of) || has_failed_; }

  int number(int fewest_digits, int most_digits, int largest) {
    int value = 0;
    int digits = 0;
    for (; digits < most_digits && at_digit(); ++digits, rest_.remove_prefix(1)) value = 10 * value + (rest_[0] - '0');
    has_failed_ = has_failed_ || digits < fewest_digits || value > largest;
    return value;
  }

 private:
  std::string_view rest_;
  bool has_failed_ = false;
};

double take_seconds(Cursor& text) {
  double seconds = 3600 * text.number(1, 2, 24);
  text.expect(":");
  seconds += 60 * text.number(2, 2, 59);
  if (text.skip(":")) seconds += text.number(2, 2, 60);
  if (text.skip(".,")) {
    for (int place = 1; text.at_digit(); ++place) seconds += text.number(1, 1, 9) * std::pow(10.0, -place);
  }
  text.skip(" ");
  const int east = text.skip("+") ? 1 : (text.skip("-") ? -1 : 0);
  if (east != 0) {
    seconds -= east * 3600 * text.number(2, 2, 23);
    if (text.skip(":") || text.at_digit()) seconds -= east * 60 * text.number(2, 2, 59);
  }
  if (east == 0) text.skip("Z");
  return seconds;
}

}  // namespace

std::optional<double> parse_time(std::string_view field) {
  field = trimmed(field);
  if (field.ends_with(" UTC")) field.remove_suffix(4);
  Cursor text(field);
  double days = 0;
  const bool has_date = field.find(':') > 2;
  if (has_date) {
    const std::chrono::year year(text.number(4, 4, 9999));
    text.expect("-/");
    const int month = text.number(1, 2, 12);
    text.expect("-/");
    const std::chrono::year_month_day date = year / month / text.number(1, 2, 31);
    if (!date.ok()) return std::nullopt;
    days = static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count());
  }
  if (!has_date || text.skip("T ")) days += take_seconds(text) / kSecondsInDay;
  if (text.has_failed() || !text.is_done()) return std::nullopt;
  return days;
}

bool looks_like_date(std::string_view field) {
  constexpr std::size_t kLongest = 40;
  static const std::regex kDate(
      R"((\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/])\d\d?\3\d\d(\d\d)?|\d\d?\.\d\d?\.\d{4}|)"
      R"(\d\d?\.?[- ]?[A-Za-z]{3,9}\.?[- ]?\d\d(\d\d)?|[A-Za-z]{3,9}\.? \d\d?, \d{4})([ T,]+\d\d?:\d\d.*)?)");
  field = trimmed(field);
  return parse_time(field) || (field.size() <= kLongest && std::regex_match(field.begin(), field.end(), kDate));
}

std::string format_time(double days) {
  const std::chrono::sys_seconds moment(
      std::chrono::seconds(std::llround(std::clamp(days, -1e7, 1e7) * kSecondsInDay)));
  const auto midnight = std::chrono::floor<std::chrono::days>(moment);
  const std::chrono::year_month_day date(midnight);
  const auto seconds = (moment - midnight).count();
  return fmt::format(
      "{:04}-{:02}-{:02}{}", static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
      static_cast<unsigned>(date.day()),
      seconds == 0 ? "" : fmt::format(" {:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60));
}

}  // namespace lgm
