#include "core/random.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

namespace lgm {
namespace {

double to_uniform(std::uint64_t bits) { return (static_cast<double>(bits >> 12) + 0.5) * 0x1p-52; }

/// Philox4x64-10, of Salmon, Moraes, Dror and Shaw (2011).
std::array<std::uint64_t, 4> philox(std::uint64_t seed, Purpose purpose, std::uint64_t row, std::uint64_t draw,
                                    std::uint64_t round = 0) {
  std::array<std::uint64_t, 4> x{row, draw, round, 0};
  std::array key{seed, static_cast<std::uint64_t>(purpose)};
  for (int step = 0; step < 10; ++step) {
    const __uint128_t first = __uint128_t{x[0]} * 0xD2E7470EE14C6C93;
    const __uint128_t second = __uint128_t{x[2]} * 0xCA5A826395121157;
    x = {static_cast<std::uint64_t>(second >> 64) ^ x[1] ^ key[0], static_cast<std::uint64_t>(second),
         static_cast<std::uint64_t>(first >> 64) ^ x[3] ^ key[1], static_cast<std::uint64_t>(first)};
    key = {key[0] + 0x9E3779B97F4A7C15, key[1] + 0xBB67AE8584CAA73B};
  }
  return x;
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
