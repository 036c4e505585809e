#pragma once

#include "model/panel_sums.hpp"

namespace lgm {

/// Where a pass keeps each entry of a symmetric matrix over the weights, such as V or the curvature. The first weights
/// meet nearly all the others, so their slots are found by arithmetic, row by row. The other pairs need a search.
class PairSlots {
 public:
  /// A pass reads and adds to a row's dense columns in packs of this length, so the slots end with as many spare ones.
  static constexpr Index kPack = 8;

  /// With a slot for every pair.
  explicit PairSlots(Index order) : order_(order), direct_(order) {}

  [[nodiscard]] Index order() const { return order_; }
  [[nodiscard]] Index count() const { return row_start(order_) + std::ssize(searched_) + kPack; }
  /// The slot of a weight's pair with the first weight. Those with the other dense columns follow it.
  [[nodiscard]] Index row_start(Index row) const {
    return row < direct_ ? row * (row + 1) / 2 : direct_ * (direct_ + 1) / 2 + (row - direct_) * direct_;
  }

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

  /// Appends the slots that `each_before` would search for, among one row's weights.
  void search(std::span<const std::int32_t> weights, std::vector<std::int32_t>& known) const {
    const auto searched = weights.subspan(std::ranges::lower_bound(weights, direct_) - weights.begin());
    for (Index a = 0; a < std::ssize(searched); ++a)
      each_before(searched, a, [&](Index /*b*/, Index slot) { known.push_back(static_cast<std::int32_t>(slot)); });
  }

  /// As above, from the result of `search`, along which `known` moves. So the calls must be for a = 0, 1 and so on.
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

  /// A pass sums the pairs of the `dense` first weights column by column. This puts those totals in their slots.
  void sort_dense(Span totals, Index dense) const {
    const Matrix corner = unpack_triangle(totals, dense);
    for (Index row = 0; row < dense; ++row) std::copy_n(corner.col(row).data(), row + 1, &totals[row_start(row)]);
  }

  /// The matrix of the first `order` weights, all of whose pairs have a direct slot.
  [[nodiscard]] Matrix corner(ConstSpan values, Index order) const {
    Matrix out(order, order);
    for (Index row = 0; row < order; ++row)
      out.col(row).head(row + 1) = as_vector(values.subspan(row_start(row), row + 1));
    out.triangularView<Eigen::StrictlyLower>() = out.transpose();
    return out;
  }

  /// The whole matrix from the totals of a pass, if every pair has a slot.
  [[nodiscard]] Matrix unpacked(ConstSpan totals, Index dense) const {
    if (dense == order_) return unpack_triangle(totals, dense);
    std::vector<double> sorted(totals.begin(), totals.end());
    sort_dense(sorted, dense);
    return corner(sorted, order_);
  }

 protected:
  Index order_;
  Index direct_;  ///< The columns below this have a slot in every row.
  std::vector<Index> first_searched_{0};
  std::vector<std::int32_t> searched_;
};

}  // namespace lgm
