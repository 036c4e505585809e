#pragma once

#include <array>
#include <bit>

#include "cluster/cluster.hpp"

namespace lgm {

/// A set of numbers, none of which is NaN, that every rank adds to.
class DistinctNumbers {
 public:
  DistinctNumbers() { recent_.fill(kNaN); }

  void add(double number) {
    number += 0.0;  // It turns -0 into 0.
    double& slot = recent_[std::bit_cast<std::uint64_t>(number) * kGoldenRatio >> (64 - kBitsOfSlot)];
    if (std::exchange(slot, number) == number) return;
    numbers_.push_back(number);
    if (std::ssize(numbers_) > 2 * sorted_ + std::ssize(recent_)) compact();
  }

  /// Collective. Gives every rank the numbers of all, ascending. Each rank sorts one range of them.
  [[nodiscard]] Vector united(Cluster& cluster) &&;

 private:
  static constexpr int kBitsOfSlot = 12;
  static constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

  /// Sorts the numbers, and drops their repeats.
  void compact();

  std::array<double, 1 << kBitsOfSlot> recent_{};  ///< By a hash. It keeps most repeats out of `numbers_`.
  std::vector<double> numbers_;
  Index sorted_ = 0;  ///< How many of those are in order.
};

}  // namespace lgm
