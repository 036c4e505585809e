#pragma once

#include <cstdint>

#include "core/types.hpp"

namespace lgm {

/// Each use of randomness has its own stream. Add new values only at the end, or existing seeds give other results.
enum class Purpose : std::uint64_t {
  shuffle,
  sample,
  kmeans,
  batches,
  fingerprint,
  features,
  truth,
  responses,
  points,
  topics,
  prior_rows,
  folds,
  starts,
  hops,
  weight_draws,
  anchor_draws,
  row_draws,
  swaps,
  probes,
  copies,
  unseen_draws
};

/// SplitMix64: a quick hash, for where one is needed for every value.
constexpr std::uint64_t split_mix(std::uint64_t x) {
  x += 0x9E3779B97F4A7C15;
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
  return x ^ (x >> 31);
}

/// Random numbers as a pure function of (seed, purpose, row, draw), so no rank or thread holds a generator's state.
class Random {
 public:
  Random(std::uint64_t seed, Purpose purpose) : seed_(seed), purpose_(purpose) {}

  [[nodiscard]] std::uint64_t bits(std::uint64_t row, std::uint64_t draw = 0) const;
  [[nodiscard]] double uniform(std::uint64_t row, std::uint64_t draw = 0) const;  ///< In (0, 1).
  [[nodiscard]] double normal(std::uint64_t row, std::uint64_t draw = 0) const;
  /// Where `index` goes under the random permutation number `draw` of 0 ... count - 1.
  [[nodiscard]] Index permuted(Index index, Index count, std::uint64_t draw = 0) const;

 private:
  std::uint64_t seed_;
  Purpose purpose_;
};

}  // namespace lgm
