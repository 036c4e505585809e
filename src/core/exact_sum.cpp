#include "core/exact_sum.hpp"

#include <algorithm>

namespace lgm {

void ExactSum::make_room(double term) {
  const std::int64_t exponent = ((std::bit_cast<std::int64_t>(term) >> 52) & 0x7ff) - 1023;
  raise_to(std::min(kLowest + (exponent - kDigitBits * kLowest) / kDigitBits, kNotFinite));
}

void ExactSum::raise_to(std::int64_t top) {
  if (top <= top_) return;
  const std::int64_t shift = top - top_;
  for (Index k = std::ssize(digits_) - 1; k >= 0; --k) digits_[k] = k >= shift ? digits_[k - shift] : 0;
  top_ = top;
}

void ExactSum::merge(ExactSum other) {
  raise_to(other.top_);
  other.raise_to(top_);
  for (std::size_t k = 0; k < digits_.size(); ++k) digits_[k] += other.digits_[k];
}

double ExactSum::value() const {
  if (top_ == kNotFinite) return kNaN;
  // Carry first, so that digits of opposite signs cancel as integers.
  constexpr std::int64_t kRadix = std::int64_t{1} << kDigitBits;
  const std::int64_t middle = digits_[1] + digits_[2] / kRadix;
  const auto high = static_cast<double>(digits_[0] + middle / kRadix);  // NOLINT(bugprone-integer-division)
  const double upper = high + static_cast<double>(middle % kRadix) / kBase;
  return (upper + static_cast<double>(digits_[2] % kRadix) / (kBase * kBase)) * power_of_two(kDigitBits * top_);
}

void add_each(Sums sums, ConstSpan terms) {
  for (std::size_t i = 0; i < terms.size(); ++i) sums[i].add(terms[i]);
}

void merge_each(Sums sums, std::span<const ExactSum> others) {
  for (std::size_t i = 0; i < others.size(); ++i) sums[i].merge(others[i]);
}

}  // namespace lgm
