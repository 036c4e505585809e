#include "data/header.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/error.hpp"
#include "data/text/fields.hpp"
#include "data/text/names.hpp"

namespace lgm {

Header::Header(std::string where, const Strings& names, std::string hint)
    : where_(std::move(where)), hint_(std::move(hint)) {
  for (const std::string& name : names) {
    const auto normal = normal_name(name);
    if (!normal) {
      refuse("{}: the name of column {} is not UTF-8. Name the file's --encoding, such as windows-1252.", where_,
             names_.size() + 1);
    }
    by_loose_name_.emplace(loose_name(name), names_.size());
    names_.push_back(*normal);
  }
}

std::optional<Index> Header::find(const std::string& name) const {
  const auto [first, end] = by_loose_name_.equal_range(loose_name(name));
  const std::string normal = normal_name(name).value_or(name);
  const auto is_exact = [&](const auto& entry) { return names_[entry.second] == normal; };
  const auto exact = std::count_if(first, end, is_exact);
  if (exact > 1) refuse("{}: two columns are named {}. Rename one.", where_, quoted_field(name));
  if (exact == 1) return std::find_if(first, end, is_exact)->second;
  return std::distance(first, end) == 1 ? std::optional(first->second) : std::nullopt;
}

Index Header::require(const std::string& name, const std::string& wanted_by) const {
  if (const auto found = find(name)) return *found;
  refuse_absent(name, wanted_by);
}

void Header::refuse_absent(const std::string& name, const std::string& wanted_by) const {
  constexpr std::size_t kMostListed = 20;
  Strings listed;
  for (std::size_t c = 0; c < std::min(names_.size(), kMostListed); ++c) listed.push_back(quoted_field(names_[c]));
  refuse("{}: there is no column {}, which {} needs.\nThe columns are {}{}.{}{}", where_, quoted_field(name), wanted_by,
         fmt::join(listed, ", "), names_.size() > kMostListed ? ", ..." : "", hint_.empty() ? "" : " ", hint_);
}

}  // namespace lgm
