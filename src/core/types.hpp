#pragma once

#include <cstddef>
#include <limits>
#include <span>
#include <string>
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
inline constexpr double kLargestValue = 1e140;  ///< Squares must be summed.

constexpr double square(double x) { return x * x; }

}  // namespace lgm
