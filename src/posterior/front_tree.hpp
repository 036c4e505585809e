#pragma once

#include <cstdint>
#include <functional>

#include "posterior/ordering.hpp"

namespace lgm {

/// A supernode of L, with the rows below it.
struct Front {
  Index first;  ///< Its first column.
  Index width;
  std::span<const Index> rows;  ///< They start with its own columns.
  /// For each of the rows below, its place among the rows of the parent.
  std::span<const std::int32_t> in_parent;

  [[nodiscard]] Index height() const { return std::ssize(rows); }
  [[nodiscard]] Index below() const { return height() - width; }
  /// About those of its part of the factorisation.
  [[nodiscard]] double flops() const;
  /// The same, with the flops that take as long as assembling it.
  [[nodiscard]] double cost() const { return flops() + 30 * square(static_cast<double>(height())) + 3000; }
};

/// The assembly tree of a sparse factor. A front's parent has the first row below it among its columns. A front adds up
/// its children in the order of `children`, so its numbers do not depend on who computes it, or when.
class FrontTree {
 public:
  explicit FrontTree(FactorShape shape);

  [[nodiscard]] Index order() const { return std::ssize(column_of); }
  [[nodiscard]] Index count() const { return std::ssize(parents_); }
  [[nodiscard]] Front front(Index number) const {
    const Index width = first_columns_[number + 1] - first_columns_[number];
    const auto [start, end] = std::pair(row_starts_[number], row_starts_[number + 1]);
    return {first_columns_[number],
            width,
            {rows_.data() + start, rows_.data() + end},
            {in_parent_.data() + start + width, in_parent_.data() + end}};
  }
  /// The roots have the parent `count()`, which has no front.
  [[nodiscard]] Index parent(Index number) const { return parents_[number]; }
  /// The costliest subtree comes first, so that few fronts are open at once (Liu 1986).
  [[nodiscard]] std::span<const std::int32_t> children(Index number) const {
    return {children_.data() + child_starts_[number], children_.data() + child_starts_[number + 1]};
  }
  [[nodiscard]] double subtree_cost(Index number) const { return subtree_costs_[number]; }

  /// Computes the fronts of some subtrees from the leaves up, on the threads of a SharedThreads. `add` gets a child and
  /// its parent, and `finish` a front that has all its children.
  void sweep_up(std::span<const std::int32_t> roots, const std::function<void(Index child, Index parent)>& add,
                const std::function<void(Index)>& finish) const;
  /// Visits each of their fronts after its parent.
  void sweep_down(std::span<const std::int32_t> roots, const std::function<void(Index)>& visit) const;

  std::vector<std::int32_t> column_of;  ///< By the index in the matrix.
  std::vector<std::int32_t> front_of;   ///< By the column of L.

 private:
  void link_fronts();
  void find_sequence();
  /// Disjoint parts of these subtrees, which are worth a thread each, with the costliest first.
  [[nodiscard]] std::vector<std::int32_t> pieces_for_threads(std::span<const std::int32_t> roots) const;
  /// A subtree's fronts, each after its children.
  [[nodiscard]] std::span<const std::int32_t> subtree(Index root) const {
    return std::span(sequence_).subspan(starts_[root], sizes_[root]);
  }

  std::vector<Index> first_columns_;
  std::vector<Index> row_starts_;
  std::vector<Index> rows_;
  std::vector<std::int32_t> in_parent_;
  std::vector<std::int32_t> parents_;
  std::vector<std::int32_t> child_starts_;
  std::vector<std::int32_t> children_;
  std::vector<double> subtree_costs_;
  std::vector<std::int32_t> sequence_;
  std::vector<std::int32_t> starts_;  ///< Of each subtree in the sequence.
  std::vector<std::int32_t> sizes_;
};

}  // namespace lgm
