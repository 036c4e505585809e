#include "posterior/dissection.hpp"

#include <numeric>

#include "core/stop.hpp"

namespace lgm {
namespace {

class Dissection {
 public:
  Dissection(const SparsePattern& pattern, const Matrix& points)
      : points_(points), lowest_(points), highest_(points), starts_(pattern.order() + 2), parts_(pattern.order()) {
    const auto each_edge = [&](auto visit) {
      pattern.each([&](Index row, Index column, Index /*at*/) {
        if (row == column || std::isnan(points(0, row) + points(0, column))) return;
        visit(row, column);
        visit(column, row);
      });
    };
    each_edge([&](Index from, Index /*to*/) { ++starts_[from + 2]; });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    neighbours_.resize(starts_.back());
    each_edge([&](Index from, Index to) {
      neighbours_[starts_[from + 1]++] = static_cast<std::int32_t>(to);
      for (Index axis = 0; axis < 2; ++axis) {
        lowest_(axis, from) = std::min(lowest_(axis, from), points(axis, to));
        highest_(axis, from) = std::max(highest_(axis, from), points(axis, to));
      }
    });
  }

  /// Puts these weights in order. They are those of one part, which no other is joined to.
  void dissect(std::span<Index> all) {
    constexpr Index kMostInLeaf = 16;
    constexpr Index kFewestForSearch = 300;
    if (std::ssize(all) <= kMostInLeaf) return;
    heed_stop();
    ++part_;
    for (const Index weight : all) parts_[weight] = part_;
    Cut best;
    for (Index axis = 0; axis < 2; ++axis) {
      std::vector<double> values(all.size());
      std::ranges::transform(all, values.begin(), [&](Index weight) { return points_(axis, weight); });
      for (const double share : {0.5, 0.46, 0.54, 0.42, 0.58}) {
        const auto middle = values.begin() + static_cast<Index>(share * static_cast<double>(all.size()));
        std::ranges::nth_element(values, middle);
        if (Cut other = cut(all, axis, *middle); other.cost < best.cost) best = std::move(other);
        if (std::ssize(all) < kFewestForSearch) break;
      }
    }
    if (!std::isfinite(best.cost)) return;

    for (const Index weight : best.separator) parts_[weight] = 0;
    const auto rest = std::stable_partition(all.begin(), all.end(), [&](Index weight) { return parts_[weight] != 0; });
    const auto second =
        std::stable_partition(all.begin(), rest, [&](Index weight) { return points_(best.axis, weight) < best.at; });
    // In order along the cut, each later front has a run of the separator.
    std::stable_sort(rest, all.end(),
                     [&](Index a, Index b) { return points_(1 - best.axis, a) < points_(1 - best.axis, b); });
    dissect({all.begin(), second});
    dissect({second, rest});
  }

 private:
  struct Cut {
    Index axis = 0;
    double at = 0;
    std::vector<Index> separator = {};
    double cost = kInfinity;  ///< The separator's size over the product of those of the two sides.
  };

  /// A separator covers the edges across a line. It takes the weights with the longest reach first, as those of a
  /// coarse mesh, and then gives up those that it can do without.
  Cut cut(std::span<const Index> all, Index axis, double at) {
    const auto is_second = [&](Index weight) { return points_(axis, weight) >= at; };
    std::array<double, 2> sizes{};
    std::vector<std::tuple<int, bool, Index>> near;
    for (const Index weight : all) {
      ++sizes[is_second(weight) ? 1 : 0];
      if (lowest_(axis, weight) < at && highest_(axis, weight) >= at)
        near.emplace_back(-std::ilogb(1.1 * (highest_(axis, weight) - lowest_(axis, weight))), is_second(weight),
                          weight);
    }
    std::ranges::sort(near);
    const auto is_needed = [&](Index weight) {
      return std::any_of(neighbours_.begin() + starts_[weight], neighbours_.begin() + starts_[weight + 1],
                         [&](Index other) { return parts_[other] == part_ && is_second(other) != is_second(weight); });
    };
    Cut found{axis, at};
    for (const auto& [reach, side, weight] : near) {
      if (is_needed(weight)) parts_[found.separator.emplace_back(weight)] = 0;
    }
    std::erase_if(found.separator, [&](Index weight) { return !is_needed(weight) && (parts_[weight] = part_) != 0; });
    for (const Index weight : found.separator) {
      parts_[weight] = part_;
      --sizes[is_second(weight) ? 1 : 0];
    }
    if (sizes[0] * sizes[1] > 0) found.cost = static_cast<double>(found.separator.size()) / (sizes[0] * sizes[1]);
    return found;
  }

  const Matrix& points_;
  // The box around each weight and its neighbours.
  Matrix lowest_;
  Matrix highest_;
  std::vector<Index> starts_;
  std::vector<std::int32_t> neighbours_;
  std::vector<std::int32_t> parts_;  ///< The latest part of each weight, or 0 in a separator.
  std::int32_t part_ = 0;
};

}  // namespace

std::vector<Index> dissection_order(const SparsePattern& pattern, const Matrix& points) {
  std::vector<Index> order(pattern.order());
  std::iota(order.begin(), order.end(), 0);
  const auto nowhere =
      std::stable_partition(order.begin(), order.end(), [&](Index weight) { return !std::isnan(points(0, weight)); });
  Dissection(pattern, points).dissect({order.begin(), nowhere});
  return order;
}

}  // namespace lgm
