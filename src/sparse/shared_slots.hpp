#pragma once

#include "sparse/chunked_rows.hpp"

namespace lgm {

/// The pattern of the precision of the shared weights, which never changes, and where a pass sums each entry of it.
///
/// It has the pairs that meet in a row or in the prior, and those that eliminating a level joins. The first weights,
/// such as the fixed effects, meet nearly all the others, so their slots are found by arithmetic. The rest need a
/// search.
class SharedSlots {
 public:
  /// It is collective. A level joins only its neighbours below `coupled`.
  SharedSlots(const ChunkedRows& rows, const AdditivePredictor& predictor, Index coupled);

  [[nodiscard]] const SparsePattern& pattern() const { return pattern_; }
  [[nodiscard]] Index count() const { return row_start(order_) + std::ssize(searched_); }
  [[nodiscard]] Vector to_pattern(ConstSpan slots) const;
  [[nodiscard]] Vector to_slots(const Vector& values) const;

  /// Calls visit(b, slot) for the pairs (weights[a], weights[b]) with b <= a. The weights ascend.
  template <class Visit>
  void each_before(std::span<const std::int32_t> weights, Index a, Visit visit) const {
    const Index row = weights[a];
    const Index start = row_start(row);
    if (row < direct_) {
      for (Index b = 0; b <= a; ++b) visit(b, start + weights[b]);
      return;
    }
    Index b = 0;
    for (; weights[b] < direct_; ++b) visit(b, start + weights[b]);
    const std::int32_t* next = searched_.data() + first_searched_[row];
    const std::int32_t* diagonal = searched_.data() + first_searched_[row + 1] - 1;
    const Index offset = row_start(order_);
    for (; b < a; ++b) {
      next = std::lower_bound(next, diagonal, weights[b]);
      visit(b, offset + (next - searched_.data()));
    }
    visit(a, offset + (diagonal - searched_.data()));
  }

  /// The same for the weights of a training row, whose searches were done once. `known` moves on from `known_of(row)`,
  /// so the calls must be for a = 0, 1 and so on.
  template <class Visit>
  void each_before(std::span<const std::int32_t> weights, Index a, const std::int32_t*& known, Visit visit) const {
    const Index start = row_start(weights[a]);
    Index b = 0;
    if (weights[a] < direct_) {
      for (; b <= a; ++b) visit(b, start + weights[b]);
      return;
    }
    for (; weights[b] < direct_; ++b) visit(b, start + weights[b]);
    for (; b <= a; ++b) visit(b, *known++);
  }
  [[nodiscard]] const std::int32_t* known_of(Index row) const {
    return known_.empty() ? nullptr : known_.data() + first_known_[row];
  }

 private:
  void search_rows(const ChunkedRows& rows);
  [[nodiscard]] Index row_start(Index row) const {
    return row < direct_ ? row * (row + 1) / 2 : direct_ * (direct_ + 1) / 2 + (row - direct_) * direct_;
  }
  [[nodiscard]] std::vector<std::uint64_t> own_keys(const ChunkedRows& rows, Index coupled) const;

  Index order_;
  Index direct_ = 0;  ///< The columns below this have a slot in every row.
  SparsePattern pattern_;
  std::vector<Index> slot_of_;  ///< It is by the place in the pattern.
  std::vector<Index> first_searched_{0};
  std::vector<std::int32_t> searched_;
  std::vector<Index> first_known_;
  std::vector<std::int32_t> known_;
};

/// It is collective. Counts the pairs of weights from `first` to `end` that eliminating the levels joins, with repeats.
double count_joined_pairs(const ChunkedRows& rows, Index first, Index end);

}  // namespace lgm
