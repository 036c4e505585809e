#pragma once

#include <cstdint>
#include <unordered_map>

#include "core/types.hpp"

namespace lgm {

/// A map from names to codes. Factors with very many levels are mostly numbered, so a name that is a small whole number
/// is looked up in a table, which is several times faster than hashing.
class NameIndex {
 public:
  static constexpr Index kWholeLimit = 10'000'000;
  static constexpr std::int32_t kAbsent = -1;

  /// The number below the limit that is written exactly so, without a sign or a leading zero. Otherwise it is -1.
  [[gnu::always_inline]] static Index whole_number(std::string_view name) {
    if (name.empty() || name.size() > 7 || (name[0] == '0' && name.size() > 1)) return -1;
    Index number = 0;
    for (const char digit : name) {
      if (digit < '0' || digit > '9') return -1;
      number = 10 * number + (digit - '0');
    }
    return number;
  }

  [[nodiscard]] std::int32_t find(Index whole) const {
    const auto number = static_cast<std::size_t>(whole);
    const std::size_t page = number / kPage;
    return page < pages_.size() && !pages_[page].empty() ? pages_[page][number % kPage] : kAbsent;
  }
  [[nodiscard, gnu::always_inline]] std::int32_t find(std::string_view name) const {
    const Index whole = whole_number(name);
    return whole >= 0 ? find(whole) : find_other(name);
  }

  /// Returns whether the name was new. If it was not, it keeps its code.
  bool insert(std::string_view name, Index code) {
    const Index whole = whole_number(name);
    if (whole < 0) return others_.emplace(name, code).second;
    if (find(whole) != kAbsent) return false;
    pages_.resize(std::max<std::size_t>(pages_.size(), whole / kPage + 1));
    pages_[whole / kPage].resize(kPage, kAbsent);
    pages_[whole / kPage][whole % kPage] = static_cast<std::int32_t>(code);
    return true;
  }

 private:
  static constexpr Index kPage = 1024;
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  [[nodiscard]] std::int32_t find_other(std::string_view name) const {
    const auto found = others_.find(name);
    return found == others_.end() ? kAbsent : found->second;
  }

  std::vector<std::vector<std::int32_t>> pages_;
  std::unordered_map<std::string, std::int32_t, Hash, std::equal_to<>> others_;
};

}  // namespace lgm
