#include "core/random.hpp"

#include <Random123/philox.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace lgm {
namespace {

double to_uniform(std::uint64_t bits) { return (static_cast<double>(bits >> 12) + 0.5) * 0x1p-52; }

r123::Philox4x64::ctr_type philox(std::uint64_t seed, Purpose purpose, std::uint64_t row, std::uint64_t draw,
                                  std::uint64_t round = 0) {
  return r123::Philox4x64()({{row, draw, round, 0}}, {{seed, static_cast<std::uint64_t>(purpose)}});
}

}  // namespace

std::uint64_t Random::bits(std::uint64_t row, std::uint64_t draw) const {
  return philox(seed_, purpose_, row, draw)[0];
}

double Random::uniform(std::uint64_t row, std::uint64_t draw) const { return to_uniform(bits(row, draw)); }

double Random::normal(std::uint64_t row, std::uint64_t draw) const {
  const auto words = philox(seed_, purpose_, row, draw);
  return std::sqrt(-2 * std::log(to_uniform(words[0]))) * std::cos(2 * std::numbers::pi * to_uniform(words[1]));
}

Index Random::permuted(Index index, Index count, std::uint64_t draw) const {
  // A Feistel network permutes the next power of four; repeating it until the value is in range permutes the range.
  const auto half = std::max<std::uint64_t>(1, (std::bit_width(static_cast<std::uint64_t>(count - 1)) + 1) / 2);
  const std::uint64_t mask = (std::uint64_t{1} << half) - 1;
  auto value = static_cast<std::uint64_t>(index);
  do {
    for (std::uint64_t round = 1; round <= 4; ++round) {
      const std::uint64_t low = value & mask;
      value = (low << half) | ((value >> half) ^ (philox(seed_, purpose_, low, draw, round)[0] & mask));
    }
  } while (value >= static_cast<std::uint64_t>(count));
  return static_cast<Index>(value);
}

}  // namespace lgm
