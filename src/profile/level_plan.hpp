#pragma once

#include "cluster/cluster.hpp"
#include "data/shard.hpp"
#include "model/terms/linear_predictor.hpp"

namespace lgm {

/// Chains are local only if they meet about so few shared weights each.
inline constexpr Index kMostNeighboursOfChain = 64;
/// Chains come in many chunks, each of which adds up all the slots. So a shared weight has only so many direct ones.
inline constexpr double kDirectSlotsBesideChains = 16;

/// How the largest term falls into levels, which are independent given the other weights. Each row has weights of one
/// level: all those of a group, or one of a chain.
struct LevelPlan {
  /// Collective. Nothing if the term has no levels, or is better left in the shared factor.
  static std::optional<LevelPlan> of(Cluster& cluster, const LinearPredictor& predictor, const Shard& shard,
                                     ConstSpan theta, bool must_be_local);

  [[nodiscard]] std::vector<Index> levels_of(const PlacedTerm& term, ConstSpan theta, const Rows& rows) const;

  bool is_chain = false;
  Index band = 0;             ///< A weight is joined to fewer than so many before it in its level.
  std::vector<Index> starts;  ///< The first of the term's weights in each level, and then the end.
  std::vector<Index> counts;  ///< The rows of each level.
  double work = 0;            ///< About the pairs of shared weights that eliminating the levels touches.
  double joined_pairs = 0;    ///< For chains: the same, with each pair counted once for a chain.
};

/// Only --init with --fix can bring about training rows that the model has no weight for.
void require_weights_for(const ConstMatrixRef& unseen);

inline double pairs_among(double count) { return count * (count + 1) / 2; }
/// The pairs of weights that a pass over so many rows touches.
inline double work_of_rows(const LinearPredictor& predictor, Index rows) {
  return static_cast<double>(rows) * pairs_among(static_cast<double>(predictor.width()));
}

}  // namespace lgm
