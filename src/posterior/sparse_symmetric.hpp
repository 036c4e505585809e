#pragma once

#include <cstdint>

#include "core/matrix.hpp"

namespace lgm {

/// The lower triangle of a symmetric matrix, as compressed sparse rows. A row's columns ascend, so the diagonal is
/// last.
struct SparsePattern {
  std::vector<Index> starts{0};
  std::vector<Index> columns;

  /// A key holds a row and a column, and sorts by the row first.
  static std::uint64_t key(Index row, Index column) {
    return static_cast<std::uint64_t>(row) << 32 | static_cast<std::uint64_t>(column);
  }
  /// The keys may repeat, and come in any order.
  static SparsePattern from_keys(Index order, std::vector<std::uint64_t> keys);

  [[nodiscard]] Index order() const { return std::ssize(starts) - 1; }
  [[nodiscard]] Index size() const { return std::ssize(columns); }
  /// The place of an entry that is in the pattern, with column <= row.
  [[nodiscard]] Index place(Index row, Index column) const {
    return std::lower_bound(columns.begin() + starts[row], columns.begin() + starts[row + 1], column) - columns.begin();
  }
  /// Calls visit(row, column, place) for each entry, in order.
  template <class Visit>
  void each(Visit visit) const {
    for (Index row = 0; row < order(); ++row) {
      for (Index at = starts[row]; at < starts[row + 1]; ++at) visit(row, columns[at], at);
    }
  }
  /// Multiplies each row of `vectors` by the symmetric matrix that has these values.
  [[nodiscard]] Matrix multiply(const Vector& values, const Matrix& vectors) const;
  /// The values with their diagonal raised by a share, which by default is about that of their rounding.
  [[nodiscard]] Vector with_ridge(Vector values, double share = 1e-13) const {
    for (Index row = 0; row < order(); ++row) values[starts[row + 1] - 1] *= 1 + share;
    return values;
  }
  [[nodiscard]] Vector diagonal(const Vector& values) const {
    return Vector::NullaryExpr(order(), [&](Index row) { return values[starts[row + 1] - 1]; });
  }
};

/// Sorts some keys, and drops their repeats.
inline void sort_distinct(std::vector<std::uint64_t>& keys) {
  std::ranges::sort(keys);
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
}

/// Calls work(width) with a number of vectors that is a constant if it is a usual one, so that loops over them unroll.
template <class Work>
void with_width(Index count, Work work) {
  if (count == 1) return work(std::integral_constant<Index, 1>());
  if (count == 2) return work(std::integral_constant<Index, 2>());
  if (count == 4) return work(std::integral_constant<Index, 4>());
  if (count == 8) return work(std::integral_constant<Index, 8>());
  work(count);
}
/// Such a width as the size of one of Eigen's types.
template <class Width>
inline constexpr int kWidthOf = Eigen::Dynamic;
template <Index kCount>
inline constexpr int kWidthOf<std::integral_constant<Index, kCount>> = kCount;

}  // namespace lgm
