// The categories of one column: found by each rank as it reads, then agreed between the ranks.
#pragma once

#include <unordered_map>

#include "cluster/cluster.hpp"
#include "data/schema.hpp"

namespace lgm {

/// Where a record stands in a list of files.
struct Place {
  Index file = 0;
  Index line = 0;

  auto operator<=>(const Place&) const = default;
  [[nodiscard]] std::string describe(const Strings& paths) const { return paths[file] + ":" + std::to_string(line); }
};

struct Level {
  std::string name;
  Index rows = 0;
  Place first;
};

class LevelFinder {
 public:
  /// A code that means something on this rank alone, until `recode`.
  Index code_of(std::string_view name, Place place);

  /// The levels that any rank found, sorted.
  [[nodiscard]] std::vector<Level> on_all_ranks(Cluster& cluster) const;
  /// Turns local codes into indices into `levels`, or levels.size() for a name that is not there. NaN stays.
  void recode(const Strings& levels, Span codes) const;

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  std::unordered_map<std::string, Index, Hash, std::equal_to<>> codes_;
  std::vector<Level> levels_;
};

/// A column's levels, from the training rows. `positive` is the user's choice of positive class, or empty.
Strings choose_levels(const Column& column, const std::vector<Level>& found, const std::string& positive,
                      const Strings& paths);

/// A warning if `found` has categories that `column` does not know, or else nothing. Refuses an unknown label.
Strings check_levels(const Column& column, const std::vector<Level>& found, const Strings& paths);

}  // namespace lgm
