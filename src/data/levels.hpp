// The categories of one column: found by each rank as it reads, then agreed between the ranks.
#pragma once

#include <unordered_map>

#include "core/spec.hpp"
#include "data/level_merge.hpp"
#include "data/name_index.hpp"
#include "data/schema.hpp"

namespace lgm {

inline constexpr std::size_t kMostLevels = 4'000'000;

/// The category that --missing impute gives a missing value.
inline constexpr std::string_view kImputedLevel = "(missing)";

/// Gives each category of one column a code as the rows are read. The codes are local to this rank until `recode`.
class LevelFinder {
 public:
  /// The codes of the spellings that have been added.
  [[nodiscard]] const NameIndex& codes() const { return codes_; }
  /// Returns the code of the level `name`, and lets `codes` know it by `spelling`.
  double add(std::string_view spelling, const std::string& name);
  /// Whether it has met more, or longer, spellings than a column may have.
  [[nodiscard]] bool is_overfull() const;
  /// A level exists once a row is counted for it, so a dropped row leaves none behind.
  template <class FindPlace>
  void count(double code, FindPlace find_place) {
    const auto level = static_cast<Index>(code);
    if (rows_[level]++ == 0) firsts_[level] = find_place();
  }

  /// The names of the levels, indexed by code.
  [[nodiscard]] const Strings& names() const { return names_; }
  /// The levels that have a row.
  [[nodiscard]] std::vector<Level> counted() const;
  /// Turns codes into indices into `column.levels`. A name that is not there becomes `column.levels.size()`. NaN stays.
  /// Every call must have the same column.
  void recode(const Column& column, Span codes);

 private:
  NameIndex codes_;
  std::size_t bytes_ = 0;
  // These three are indexed by code. The counts stand apart so that they fit the cache.
  Strings names_;
  std::vector<Index> rows_;
  std::vector<Place> firsts_;

  std::vector<double> final_by_code_;
};

/// The error for a double beyond 2^53 in a column of categories.
std::string describe_rounded_id(const Column& column, const std::string& number);

/// Whether a level could be that of a column of numbers.
bool is_numeric_level(const std::string& name);

/// The name that a category of this column has, if a user writes it so.
std::string spelling_in(const Column& column, std::string_view text);

/// The same for each of some names.
Strings spellings_in(const Column& column, Strings names);

/// Sets a column's levels from the training rows, and returns any warning. Levels that it has already give the order.
Strings choose_levels(Column& column, std::vector<Level> found, const DataSpec& spec, const Strings& paths);

/// A warning if `found` has categories that `column` does not know, or else nothing. Refuses an unknown label.
Strings check_levels(const Column& column, const std::vector<Level>& found, const Strings& paths, bool allows_unseen);

}  // namespace lgm
