#pragma once

#include <cstdint>
#include <utility>

#include "core/types.hpp"

namespace lgm {

/// Accumulates one block's sums in ordinary doubles, for rows that each touch a few of many groups of `width` entries.
/// Flushing costs only as much as was touched.
class Scatter {
 public:
  Scatter(Index groups, Index width)
      : width_(width), values_(groups * width), is_touched_(groups, groups <= kFew ? 1 : 0) {
    for (Index group = 0; groups <= kFew && group < groups; ++group) touched_.push_back(group);
  }

  double* operator[](Index group) {
    if (is_touched_[group] == 0) [[unlikely]] {
      is_touched_[group] = 1;
      touched_.push_back(group);
    }
    return &values_[group * width_];
  }

  /// Calls take(group, place, sum) for each sum that is not zero, and clears them.
  template <class Take>
  void flush(Take take) {
    for (const Index group : touched_) {
      for (Index place = 0; place < width_; ++place) {
        if (const double sum = std::exchange(values_[group * width_ + place], 0); sum != 0) take(group, place, sum);
      }
    }
    if (std::ssize(is_touched_) <= kFew) return;
    for (const Index group : touched_) is_touched_[group] = 0;
    touched_.clear();
  }

 private:
  /// With at most this many groups, all count as always touched, which saves a branch that is hard to predict.
  static constexpr Index kFew = 2048;

  Index width_;
  std::vector<double> values_;
  std::vector<std::int16_t> is_touched_;
  std::vector<Index> touched_;
};

}  // namespace lgm
