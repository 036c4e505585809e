#include "data/fields.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

namespace lgm {

bool is_missing(std::string_view field) {
  constexpr std::array<std::string_view, 9> kSpellings{"", "NA", "NaN", "nan", "N/A", "#N/A", "<NA>", "null", "NULL"};
  return std::ranges::find(kSpellings, field) != kSpellings.end();
}

std::optional<double> parse_number(std::string_view field) {
  if (field.starts_with('+') && !field.starts_with("+-")) field.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(field.data(), field.data() + field.size(), value);
  if (error == std::errc() && end == field.data() + field.size() && std::isfinite(value)) return value;
  if (field == "TRUE" || field == "True" || field == "true") return 1;
  if (field == "FALSE" || field == "False" || field == "false") return 0;
  return std::nullopt;
}

std::string_view level_name(std::string_view field) {
  if (!field.ends_with('0')) return field;
  const std::size_t point = field.find_last_not_of('0');
  const bool is_whole = point != std::string_view::npos && point > 0 && field[point] == '.' &&
                        field.find_first_not_of("+-0123456789") == point;
  return is_whole ? field.substr(0, point) : field;
}

bool level_precedes(const std::string& a, const std::string& b) {
  const double x = parse_number(a).value_or(HUGE_VAL);
  const double y = parse_number(b).value_or(HUGE_VAL);
  return x != y ? x < y : a < b;
}

bool is_utf8(const std::string& text) {
  try {
    return !nlohmann::json(text).dump().empty();
  } catch (const nlohmann::json::type_error&) {
    return false;
  }
}

std::string quoted_field(std::string_view field) {
  constexpr std::size_t kLongest = 60;
  std::string text(field.substr(0, kLongest));
  std::ranges::replace_if(
      text, [](unsigned char c) { return std::iscntrl(c) != 0; }, ' ');
  return "'" + text + (field.size() > kLongest ? "...'" : "'");
}

std::string csv_text(std::string_view text) {
  const bool is_formula = text.find_first_of("=+-@\t\r") == 0 && !parse_number(text);
  if (!is_formula && text.find_first_of(",;\"\r\n\t ") == std::string_view::npos) return std::string(text);
  std::string field = is_formula ? "\"'" : "\"";
  for (const char c : text) field.append(c == '"' ? 2 : 1, c);
  return field + '"';
}

}  // namespace lgm
