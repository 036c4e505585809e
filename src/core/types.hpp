#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace lgm {

using Index = std::ptrdiff_t;
using Strings = std::vector<std::string>;
using Span = std::span<double>;
using ConstSpan = std::span<const double>;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kLogTwoPi = 1.8378770664093454836;

// Limits on input.
inline constexpr Index kMostColumns = 100'000;
inline constexpr double kLargestValue = 1e140;  ///< Sums of squared values must not overflow.

constexpr double square(double x) { return x * x; }

template <class Item = std::string>
bool contains(const std::vector<Item>& items, const std::type_identity_t<Item>& item) {
  return std::ranges::find(items, item) != items.end();
}

}  // namespace lgm
