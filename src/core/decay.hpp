#pragma once

#include <bit>
#include <cstdint>
#include <numbers>
#include <type_traits>

namespace lgm {
namespace detail {

/// 1 + r / n + r^2 / (n (n + 1)) + ..., up to the term that ends in kLast.
template <int kN, int kLast, class Real>
[[gnu::always_inline]] inline Real exp_series(Real r, Real coefficient = 1) {
  if constexpr (kN > kLast) {
    return coefficient;
  } else {
    return coefficient + r * exp_series<kN + 1, kLast>(r, coefficient / kN);
  }
}

}  // namespace detail

/// e^-x to 2 ulp, for |x| <= 700, or 80 in float. Unlike simd::exp it can be part of a larger vectorised loop.
template <class Real>
[[gnu::always_inline]] inline Real decay(Real x) {
  constexpr bool kIsDouble = std::is_same_v<Real, double>;
  using Bits = std::conditional_t<kIsDouble, std::uint64_t, std::uint32_t>;
  constexpr int kMantissa = kIsDouble ? 52 : 23;
  constexpr Real kShifter = 3 * static_cast<Real>(Bits{1} << (kMantissa - 1));  // Adding it rounds to a whole number.
  // log 2 in two parts, the first so short that its multiples are exact.
  constexpr Real kHigh = kIsDouble ? 0x1.62e42feep-1 : 0x1.62ep-1;
  constexpr auto kLow = static_cast<Real>(kIsDouble ? 0x1.a39ef35793c76p-33 : std::numbers::ln2 - kHigh);
  // -x = n log 2 + r
  const Real shifted = kShifter - x * std::numbers::log2e_v<Real>;
  const Real n = shifted - kShifter;
  const Real series = detail::exp_series < 1, kIsDouble ? 12 : 7 > (-x - n * kHigh - n * kLow);
  return std::bit_cast<Real>(std::bit_cast<Bits>(series) + (std::bit_cast<Bits>(shifted) << kMantissa));
}

}  // namespace lgm
