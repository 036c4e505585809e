#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

#include "core/types.hpp"

namespace lgm {

/// A sum of doubles whose bits do not depend on the order or the grouping of its terms.
///
/// Each term is written in base 2^40 on one absolute grid, and the three highest digit positions that any term
/// reaches are added up as integers, without carries. What is cut off a term lies over 80 bits below the largest
/// term, and is the same whenever the term arrives. No bound on the terms is needed beforehand. Any 2^23 terms fit.
class ExactSum {
 public:
  static constexpr Index kMostTerms = Index{1} << 23;

  void add(double term) {
    double scaled = term * power_of_two(-kDigitBits * top_);
    if (!(std::abs(scaled) < kBase)) [[unlikely]] {
      make_room(term);
      if (top_ == kNotFinite) return;
      scaled = term * power_of_two(-kDigitBits * top_);
    }
    for (std::int64_t& digit : digits_) {
      const auto whole = static_cast<std::int64_t>(scaled);
      digit += whole;
      scaled = (scaled - static_cast<double>(whole)) * kBase;
    }
  }

  void merge(ExactSum other);

  /// NaN if any term was not finite or reached 2^1000.
  [[nodiscard]] double value() const;

 private:
  static constexpr std::int64_t kDigitBits = 40;
  static constexpr double kBase = 0x1p40;
  static constexpr std::int64_t kLowest = -23;
  static constexpr std::int64_t kNotFinite = 25;

  static double power_of_two(std::int64_t exponent) { return std::bit_cast<double>((exponent + 1023) << 52); }
  void make_room(double term);
  void raise_to(std::int64_t top);

  std::int64_t top_ = kLowest;  ///< digits_[k] counts units of 2^(40 (top_ - k)).
  std::array<std::int64_t, 3> digits_{};
};

using Sums = std::span<ExactSum>;

/// sums[i] += terms[i].
void add_each(Sums sums, ConstSpan terms);
void merge_each(Sums sums, std::span<const ExactSum> others);

}  // namespace lgm
