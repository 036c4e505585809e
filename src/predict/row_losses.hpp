#pragma once

#include "model/model.hpp"

namespace lgm {

/// The latent function at a run's point, for work that needs no gradient.
std::unique_ptr<LatentEvaluator> begin_forecasts(const Model& model, const Point& point, Output output = Output::loss);

/// Each row's loss, without its weight. The plain log loss is that of the density in the target's own units.
void losses_by_row(const Observation& observation, const Rows& rows, const Marginals& latent, const Loss& loss,
                   Vector& out);

/// Row i of a data set goes into bin i mod kLossBins. The spread between the bins gives standard errors, also of a
/// difference between two models, without keeping a loss for every row.
inline constexpr Index kLossBins = 256;
struct BinnedLosses {
  Vector losses;
  Vector weights;

  static void add(Sums sums, Index row, double loss, double weight);
  /// Collective. Runs tasks that call `add`.
  static BinnedLosses over(Cluster& cluster, const Shard& shard, int threads,
                           const std::function<BlockTask()>& make_task);
};

/// Collective.
BinnedLosses binned_losses(Cluster& cluster, const Model& model, const Point& point, const Shard& shard,
                           const Loss& loss, int threads);

}  // namespace lgm
