#pragma once

#include "profile/penalty_share.hpp"

namespace lgm {

/// The pattern of the precision of the shared weights, which never changes, with a slot for each of its entries. It has
/// the pairs that meet in a row or in the prior, and those that eliminating a level joins.
class SharedSlots : public PairSlots {
 public:
  /// Collective. Without `joins`, it leaves out those last pairs.
  SharedSlots(const ChunkedRows& rows, std::span<const PenaltyShare> penalties, bool joins);

  [[nodiscard]] const SparsePattern& pattern() const { return pattern_; }
  [[nodiscard]] Vector to_pattern(ConstSpan slots) const;
  [[nodiscard]] Vector to_slots(const Vector& values) const;

 private:
  [[nodiscard]] std::vector<std::uint64_t> own_keys(const ChunkedRows& rows, bool joins) const;

  SparsePattern pattern_;
  std::vector<Index> slot_of_;  ///< By the place in the pattern.
};

/// Collective. Counts the pairs of weights that eliminating the levels joins, with repeats.
double count_joined_pairs(const ChunkedRows& rows);

}  // namespace lgm
