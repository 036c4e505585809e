#include "data/text/fields.hpp"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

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

std::optional<double> parse_plain(std::string_view field) {
  if (field.starts_with('+') && !field.starts_with("+-")) field.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(field.data(), field.data() + field.size(), value);
  if (error == std::errc() && end == field.data() + field.size() && std::isfinite(value)) return value;
  return std::nullopt;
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
  if (decimal.mark == '.') {
    if (const auto value = parse_plain(field)) return value;
  }
  field = trimmed(field);
  if (const auto truth = parse_boolean(field)) return *truth ? 1 : 0;
  return parse_plain(in_plain_form(field, decimal));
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
  std::string text(field.substr(0, length));
  std::ranges::replace_if(
      text, [](unsigned char c) { return std::iscntrl(c) != 0; }, ' ');
  return fmt::format("'{}{}'", text, length < field.size() ? "..." : "");
}

std::string csv_text(std::string_view text) {
  const bool is_formula = text.find_first_of("=+-@\t\r") == 0 && !parse_plain(text);
  if (!is_formula && text.find_first_of(",;\"\r\n\t ") == std::string_view::npos) return std::string(text);
  std::string field = is_formula ? "\"'" : "\"";
  for (const char c : text) field.append(c == '"' ? 2 : 1, c);
  return field + '"';
}

}  // namespace lgm
