#include "data/text/names.hpp"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>

#include "data/text/fields.hpp"

namespace lgm {
namespace {

std::optional<std::string> mapped(std::string_view text, int spec) {
  utf8proc_uint8_t* result = nullptr;
  const auto size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &result,
                                 static_cast<utf8proc_option_t>(spec | UTF8PROC_STABLE | UTF8PROC_COMPOSE));
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owner(result, std::free);
  if (size < 0) return std::nullopt;
  return std::string(result, result + size);
}

}  // namespace

std::optional<std::string> normal_name(std::string_view text) {
  text = trimmed(text);
  const bool is_ascii = std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; });
  return is_ascii ? std::string(text) : mapped(text, 0);
}

std::optional<std::string> level_name(std::string_view field) {
  // Bare digits stay as they are: they may be a code with leading zeros.
  const auto number = field.find_first_of(".+") != std::string_view::npos ? parse_number(field) : std::nullopt;
  if (number && *number == std::floor(*number) && std::abs(*number) < 1e15) return fmt::format("{}", *number + 0.0);
  return normal_name(field);
}

std::string loose_name(std::string_view name) {
  if (name.ends_with('.')) name.remove_suffix(1);
  return std::string(trimmed(mapped(name, UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE).value_or("")));
}

LevelKey::LevelKey(const std::string& level) : number(parse_number(level).value_or(HUGE_VAL)), name(&level) {
  if (is_code(level)) number = std::strtold(level.c_str(), nullptr);
}

bool LevelKey::operator<(const LevelKey& other) const {
  if (number != other.number) return number < other.number;
  if (*name == *other.name) return false;
  const int order = strcasecmp(name->c_str(), other.name->c_str());
  return order != 0 ? order < 0 : *name < *other.name;
}

bool level_precedes(const std::string& a, const std::string& b) { return LevelKey(a) < LevelKey(b); }

bool naturally_precedes(const std::string& a, const std::string& b) { return strverscmp(a.c_str(), b.c_str()) < 0; }

}  // namespace lgm
