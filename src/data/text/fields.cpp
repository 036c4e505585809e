#include "data/text/fields.hpp"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <sstream>

#include "core/unicode.hpp"

namespace lgm {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::array<std::string_view, 5> kGroupMarks{" ", "'", "\u2019", "\u00A0", "\u202F"};

bool equals_in_any_case(std::string_view a, std::string_view b) {
  return a.size() == b.size() && strncasecmp(a.data(), b.data(), a.size()) == 0;
}

/// Removes the first of `starts` that `text` begins with.
template <class Starts>
bool skip_any(std::string_view& text, const Starts& starts) {
  const auto found = std::ranges::find_if(starts, [&](std::string_view start) { return text.starts_with(start); });
  if (found != starts.end()) text.remove_prefix(found->size());
  return found != starts.end();
}

/// from_chars does not tell too small a number from too large a one. A stream rounds the first to 0, and fails on the
/// second.
std::optional<double> parse_underflow(std::string_view field) {
  std::istringstream stream{std::string(field)};
  stream.imbue(std::locale::classic());
  double value = 0;
  return stream >> value ? std::optional(value) : std::nullopt;
}

std::optional<double> parse_plain(std::string_view field) {
  if (field.starts_with('+') && !field.starts_with("+-")) field.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(field.data(), field.data() + field.size(), value);
  if (end != field.data() + field.size()) return std::nullopt;
  if (error == std::errc() && std::isfinite(value)) return value;
  return error == std::errc::result_out_of_range ? parse_underflow(field) : std::nullopt;
}

/// The number with a decimal point and without its groups; empty if the marks are out of place.
std::string in_plain_form(std::string_view field, Decimal decimal) {
  const std::array<std::string_view, 1> other_mark{decimal.mark == '.' ? "," : "."};
  std::string plain(field.substr(0, field.find_first_not_of("+-0123456789")));
  const std::size_t first_digit = plain.find_first_of(kDigits);
  const bool may_group = decimal.allows_groups && first_digit != std::string::npos && plain[first_digit] != '0' &&
                         plain.size() - first_digit <= 3;
  field.remove_prefix(plain.size());
  while (may_group && (skip_any(field, other_mark) || skip_any(field, kGroupMarks))) {
    if (std::min(field.find_first_not_of(kDigits), field.size()) != 3) return "";
    plain += field.substr(0, 3);
    field.remove_prefix(3);
  }
  if (field.find(other_mark[0]) != std::string_view::npos) return "";
  plain += field;
  std::ranges::replace(plain, decimal.mark, '.');
  return plain;
}

}  // namespace

std::string_view trimmed(std::string_view field) {
  const auto is_padding = [](char c) { return c == ' ' || c == '\t'; };
  while (!field.empty() && is_padding(field.front())) field.remove_prefix(1);
  while (!field.empty() && is_padding(field.back())) field.remove_suffix(1);
  return field;
}

bool is_missing(std::string_view field) {
  constexpr std::array<std::string_view, 13> kSpellings{"",    "NA",   "NaN",  "nan",  "-nan", "NAN", "N/A",
                                                        "n/a", "#N/A", "<NA>", "null", "NULL", "NaT"};
  return std::ranges::find(kSpellings, trimmed(field)) != kSpellings.end();
}

std::optional<bool> parse_boolean(std::string_view field) {
  if (equals_in_any_case(field, "true")) return true;
  if (equals_in_any_case(field, "false")) return false;
  return std::nullopt;
}

std::optional<double> parse_number(std::string_view field, Decimal decimal) {
  if (const double value = parse_short_number(field, decimal.mark); !std::isnan(value)) return value;
  if (decimal.mark == '.') {
    if (const auto value = parse_plain(field)) return value;
  }
  field = trimmed(field);
  if (const auto truth = parse_boolean(field)) return *truth ? 1 : 0;
  return parse_plain(in_plain_form(field, decimal));
}

std::optional<double> parse_infinity(std::string_view field) {
  field = trimmed(field);
  const bool is_negative = field.starts_with('-');
  if (is_negative || field.starts_with('+')) field.remove_prefix(1);
  if (!equals_in_any_case(field, "inf") && !equals_in_any_case(field, "infinity")) return std::nullopt;
  return is_negative ? -kInfinity : kInfinity;
}

bool is_code(std::string_view field) {
  if (field.starts_with('-')) field.remove_prefix(1);
  return (field.size() > 15 || (field.size() > 1 && field[0] == '0')) &&
         field.find_first_not_of(kDigits) == std::string_view::npos;
}

bool looks_numeric(std::string_view field) {
  constexpr std::array<std::string_view, 11> kAround{"+", "-",      "\u2212", "(", ")",     "%",
                                                     "$", "\u20AC", "\u00A3", " ", "\u00A0"};
  constexpr std::array<std::string_view, 2> kMarks{".", ","};
  if (parse_number(field) || parse_number(field, {','})) return true;
  while (skip_any(field, kAround)) {
  }
  bool has_digit = false;
  for (bool goes_on = true; goes_on; goes_on = skip_any(field, kMarks) || skip_any(field, kGroupMarks)) {
    const std::size_t digits = std::min(field.find_first_not_of(kDigits), field.size());
    has_digit = has_digit || digits > 0;
    field.remove_prefix(digits);
  }
  while (skip_any(field, kAround)) {
  }
  return has_digit && field.empty();
}

std::string quoted_field(std::string_view field) {
  constexpr std::size_t kLongest = 60;
  std::size_t length = std::min(kLongest, field.size());
  while (length > 0 && length < field.size() && (field[length] & 0xC0) == 0x80) --length;  // Not inside a character.
  return fmt::format("'{}{}'", printable(field.substr(0, length)), length < field.size() ? "..." : "");
}

bool could_run_as_formula(std::string_view text) {
  text = text.substr(std::min(text.find_first_not_of(' '), text.size()));
  if (text.find_first_of("=\t\r") == 0) return true;
  if (text.find_first_of("+-@") != 0 || parse_plain(text)) return false;
  const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0 || c >= 0x80; };
  const std::string_view rest = text.substr(1);
  const std::string_view allowed = std::ranges::any_of(rest, is_letter) ? "0123456789_. -" : "0123456789_. ";
  return !std::ranges::all_of(rest, [&](char c) { return is_letter(c) || allowed.find(c) != std::string_view::npos; });
}

std::string csv_text(std::string_view text, bool guards_formulas) {
  const bool is_guarded = guards_formulas && could_run_as_formula(text);
  if (!is_guarded && text.find_first_of(",;\"\r\n\t ") == std::string_view::npos) return std::string(text);
  std::string field = is_guarded ? "\"'" : "\"";
  for (const char c : text) field.append(c == '"' ? 2 : 1, c);
  return field + '"';
}

MissingValues::MissingValues(Strings listed) : listed_(std::move(listed)) {
  for (const std::string& text : listed_) {
    if (const auto number = parse_plain(text)) numbers_.push_back(*number);
  }
}

bool MissingValues::lists(std::string_view field, Decimal decimal) const {
  if (std::ranges::count(listed_, trimmed(field)) > 0) return true;
  return !numbers_.empty() && std::ranges::count(numbers_, parse_number(field, decimal).value_or(kNaN)) > 0;
}

}  // namespace lgm
