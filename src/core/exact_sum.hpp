#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "core/types.hpp"

namespace lgm {

/// A sum of doubles that is bit-identical whatever the order or the grouping of its terms.
///
/// Each term is written in base 2^40 on one absolute grid, and the three highest digit positions that any term
/// reaches are added up as integers, without carries. What is cut off a term lies over 80 bits below the largest
/// term, and is the same whenever the term arrives. No bound on the terms is needed beforehand. Any 2^23 terms fit.
/// Nothing branches, so that loops over many sums vectorise.
class ExactSum {
 public:
  static constexpr Index kMostTerms = Index{1} << 23;

  void add(double term) {
    const std::int64_t above_lowest = ((std::bit_cast<std::int64_t>(term) >> 52) & 0x7ff) - 1023 - kDigitBits * kLowest;
    raise_to(kLowest + ((above_lowest * 3277) >> 17));  // Divides by 40; SIMD has no integer division.
    const double scaled = term * power_of_two(-kDigitBits * top_);
    double rest = top_ == kNotFinite ? 0 : scaled;
    high_ += take_digit(rest);
    middle_ += take_digit(rest);
    low_ += take_digit(rest);
  }

  void merge(ExactSum other) {
    raise_to(other.top_);
    other.raise_to(top_);
    high_ += other.high_;
    middle_ += other.middle_;
    low_ += other.low_;
  }

  /// NaN if any term was not finite or reached 2^1000.
  [[nodiscard]] double value() const {
    // Carry first, so that digits of opposite signs cancel as integers.
    constexpr std::int64_t kRadix = std::int64_t{1} << kDigitBits;
    const std::int64_t middle = middle_ + low_ / kRadix;
    const auto high = static_cast<double>(high_ + middle / kRadix);  // NOLINT(bugprone-integer-division)
    const double upper = high + static_cast<double>(middle % kRadix) / kBase;
    const double sum = (upper + static_cast<double>(low_ % kRadix) / (kBase * kBase)) * power_of_two(kDigitBits * top_);
    return top_ == kNotFinite ? kNaN : sum;
  }

 private:
  static constexpr std::int64_t kDigitBits = 40;
  static constexpr double kBase = 0x1p40;
  static constexpr std::int64_t kLowest = -23;
  static constexpr std::int64_t kNotFinite = 25;

  static double power_of_two(std::int64_t exponent) { return std::bit_cast<double>((exponent + 1023) << 52); }

  static std::int64_t take_digit(double& rest) {
    const auto whole = static_cast<std::int64_t>(rest);
    rest = (rest - static_cast<double>(whole)) * kBase;
    return whole;
  }

  void raise_to(std::int64_t top) {
    const std::int64_t shift = top > top_ ? top - top_ : 0;
    const auto where = [shift](std::int64_t wanted) { return -static_cast<std::int64_t>(shift == wanted); };
    low_ = (low_ & where(0)) | (middle_ & where(1)) | (high_ & where(2));
    middle_ = (middle_ & where(0)) | (high_ & where(1));
    high_ &= where(0);
    top_ += shift;
  }

  std::int64_t top_ = kLowest;  ///< high_ counts units of 2^(40 top_).
  std::int64_t high_ = 0;
  std::int64_t middle_ = 0;
  std::int64_t low_ = 0;
};

using Sums = std::span<ExactSum>;

/// sums[i] += terms[i].
void add_each(Sums sums, ConstSpan terms);
void add_each(Sums sums, std::span<const float> terms);
void merge_each(Sums sums, std::span<const ExactSum> others);
std::vector<double> values_of(std::span<const ExactSum> sums);

}  // namespace lgm
