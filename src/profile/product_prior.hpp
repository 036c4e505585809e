#pragma once

#include "model/terms/linear_predictor.hpp"
#include "posterior/kronecker_block.hpp"

namespace lgm {

/// An implicit prior A (x) B as a sum of scaled penalties, without the product of their two lists. About one theta it
/// is A' (x) B + A (x) B', with A' = A / 2 and B' = B / 2, and its slopes have that form too. So its scales are those
/// of A' and then those of B'.
class ProductPrior {
 public:
  explicit ProductPrior(const PlacedTerm& term);

  // Theta is the term's own part.
  [[nodiscard]] KroneckerBlock block(ConstSpan theta) const;
  [[nodiscard]] PriorScales scales(ConstSpan theta) const;
  [[nodiscard]] PriorScales slope(ConstSpan theta, Index entry) const;
  /// The matrix with these scales about `at`, times the term's part of a vector.
  [[nodiscard]] Vector times(const KroneckerBlock& at, const Vector& scales, const Vector& x) const;
  /// The trace of each penalty times the V of these contractions.
  [[nodiscard]] Vector traces(const Contractions& v) const;

 private:
  [[nodiscard]] PriorScales both(const PriorScales& slow, const PriorScales& fast) const;

  Index first_;
  const Prior& slow_;
  const Prior& fast_;
  std::vector<PenaltyEntry> of_slow_;
  std::vector<PenaltyEntry> of_fast_;
  SparsePattern pattern_;
  Index slow_count_;  ///< Of its penalties.
  Index fast_count_;
};

}  // namespace lgm
