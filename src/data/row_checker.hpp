#pragma once

#include "core/spec.hpp"
#include "data/cells.hpp"

namespace lgm {

/// Checks a chunk's values against their columns' domains, and applies --missing. Under `impute` a numeric feature
/// stays NaN for now, a category becomes "(missing)", and anything else drops the row. A row of weight 0
/// is dropped whatever else it holds. Predicting drops no row.
class RowChecker {
 public:
  RowChecker(Cells& cells, Missing missing);

  /// Refuses the chunk's first fault. Otherwise it counts the levels of the rows that stay, and drops the others.
  void check(Chunk& chunk);
  /// Whether `check` counts the levels, which rows that are read again do not need.
  bool counts_levels = true;
  /// The number of missing values in each column.
  [[nodiscard]] const std::vector<std::uint64_t>& missing_counts() const { return missing_counts_; }
  [[nodiscard]] std::uint64_t weightless_rows() const { return weightless_rows_; }
  /// In predicting, the number of values in each column that lie far outside the training rows.
  [[nodiscard]] const std::vector<std::uint64_t>& far_counts() const { return far_counts_; }
  /// Whether any row so far had its target.
  [[nodiscard]] bool has_target() const { return has_target_; }

 private:
  /// Gives the columns of censoring the form that Observation reads. An event is 1, and an interval that is open below
  /// has its upper end in the target and minus infinity in the column of --upper.
  void recode_censoring(Chunk& chunk);
  [[nodiscard]] bool allows_infinity(const Column& column) const {
    return column.role == Role::upper || cells_.is_converting;
  }
  /// The rows that have a missing or a wrong value, ascending.
  [[nodiscard]] std::vector<Index> suspects(const Columns& columns) const;
  /// Refuses an invalid value in the row, applies --missing, and returns whether the row is kept.
  bool inspect(Chunk& chunk, Index row);
  /// Null unless the columns of censoring contradict each other in this row.
  [[nodiscard]] const char* censoring_fault(const Columns& columns, Index row) const;
  void count_far_values(const Columns& columns);

  Cells& cells_;
  const Schema& schema_;
  Missing missing_;
  std::optional<Index> target_;
  std::optional<Index> trials_;
  std::optional<Index> weights_;  ///< Set if rows of weight 0 are dropped.
  std::optional<Index> event_;
  std::optional<Index> left_censored_;
  std::optional<Index> upper_;
  std::vector<std::uint64_t> missing_counts_;
  std::vector<std::uint64_t> far_counts_;
  std::uint64_t weightless_rows_ = 0;
  bool has_target_ = false;
};

}  // namespace lgm
