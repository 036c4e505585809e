#pragma once

#include "core/sparse_rows.hpp"

namespace lgm {

/// Rows in memory, by the columns of a Schema.
struct Columns {
  /// In `sparse`, the index of a feature that training never saw. Any other counts from the schema's first.
  static constexpr std::int32_t kUnseen = -1;

  Index rows = 0;
  std::vector<std::vector<double>> dense;
  SparseRows sparse;
  Strings ids;  ///< The text of `predict --id`, or nothing. Only `append` carries it.

  /// Makes room for so many rows in the dense columns. Room that stays empty takes only address space.
  void reserve(Index count);
  void append(const Columns& other, Index first, Index count);
  /// A copy of these rows.
  [[nodiscard]] Columns picked(const std::vector<Index>& sources) const;
  /// Row i becomes what row `sources[i]` was. It temporarily needs memory for one more column.
  void rearrange(const std::vector<Index>& sources);
};

/// Consecutive rows of Columns.
class Rows {
 public:
  /// `origin` is the global number of the first row of `columns`.
  Rows(const Columns& columns, Index first, Index count, Index origin = 0)
      : columns_(&columns), first_(first), count_(count), origin_(origin) {}
  explicit Rows(const Columns& columns) : Rows(columns, 0, columns.rows) {}

  [[nodiscard]] Rows part(Index first, Index count) const { return {*columns_, first_ + first, count, origin_}; }
  [[nodiscard]] Index first() const { return first_; }
  [[nodiscard]] Index count() const { return count_; }
  [[nodiscard]] Index global_number(Index row) const { return origin_ + first_ + row; }
  [[nodiscard]] const double* column(Index c) const { return columns_->dense[c].data() + first_; }
  [[nodiscard]] const SparseRows& sparse() const { return columns_->sparse; }
  /// A copy of these of the rows.
  [[nodiscard]] Columns picked(std::vector<Index> rows) const {
    for (Index& row : rows) row += first_;
    return columns_->picked(rows);
  }
  /// Where a row's entries start in `sparse()`.
  [[nodiscard]] Index sparse_start(Index row) const { return sparse().start(first_ + row); }

 private:
  const Columns* columns_;
  Index first_;
  Index count_;
  Index origin_;
};

}  // namespace lgm
