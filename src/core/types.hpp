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

constexpr double square(double x) { return x * x; }

}  // namespace lgm
