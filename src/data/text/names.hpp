// The names of columns and of categories.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace lgm {

/// Trimmed and in Unicode's composed form, so that an accent is the same from every system. Nothing if it is not UTF-8.
std::optional<std::string> normal_name(std::string_view text);

/// As `normal_name`. A whole number is also written in one way: "2.0" and "+2" are "2".
std::optional<std::string> level_name(std::string_view field);

/// The name with letter case, character width and a final full stop ignored. It finds near-duplicates.
std::string loose_name(std::string_view name);

/// The order of categories: numbers by value, then text by its bytes in any letter case.
bool level_precedes(const std::string& a, const std::string& b);

/// The same order, for sorting many names without parsing each again. The name must outlast it.
struct LevelKey {
  explicit LevelKey(const std::string& level);
  bool operator<(const LevelKey& other) const;

  long double number;  ///< It holds an integer of 64 bits exactly.
  const std::string* name;
};

/// The order in which part-2 comes before part-10.
bool naturally_precedes(const std::string& a, const std::string& b);

}  // namespace lgm
