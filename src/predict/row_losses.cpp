#include "predict/row_losses.hpp"

namespace lgm {

std::unique_ptr<LatentEvaluator> begin_forecasts(const Model& model, const Point& point, Output output) {
  auto evaluator = model.latent().begin({{Objective::direct}, output}, model.latent_point(point));
  if (!evaluator) throw std::runtime_error("the run's kernel matrix is not finite.");
  return evaluator;
}

void losses_by_row(const Observation& observation, const Rows& rows, const Marginals& latent, const Loss& loss,
                   Vector& out) {
  out.resize(rows.count());
  if (observation.has_several_functions()) {
    RowSlopes found;
    observation.losses(rows, latent, {loss.objective}, false, found);
    out = found.several.values;
    // The smoothed loss is concave in the plain one, so by Jensen's inequality this is an upper bound on its mean.
    if (!loss.is_plain()) out = -((1 - loss.smoothing) * (-out.array()).exp() + loss.smoothing).log();
  }
  Responses responses;
  LatentLanes lanes;
  RowLoss result;
  for (Index first = 0; !observation.has_several_functions() && first < rows.count(); first += kLanes) {
    const Index count = observation.load(rows, latent, first, responses, lanes);
    observation.likelihood().prepare(responses);
    row_loss(observation.kind(), observation.likelihood(), loss, responses, lanes, result);
    std::copy_n(result.terms.value.begin(), count, &out[first]);
  }
  const Warp& warp = observation.warp();
  for (Index i = 0; loss.is_plain() && i < rows.count(); ++i) out[i] += observation.penalty(rows, i) + warp.log_scale();
}

void BinnedLosses::add(Sums sums, Index row, double loss, double weight) {
  if (weight == 0) return;
  sums[row % kLossBins].add(loss);
  sums[kLossBins + row % kLossBins].add(weight);
}

BinnedLosses BinnedLosses::over(Cluster& cluster, const Shard& shard, int threads,
                                const std::function<BlockTask()>& make_task) {
  const Totals totals = sum_over(cluster, shard, shard.own_blocks(), threads, {2 * kLossBins, make_task});
  return {as_vector(totals.values).head(kLossBins), as_vector(totals.values).tail(kLossBins)};
}

BinnedLosses binned_losses(Cluster& cluster, const Model& model, const Point& point, const Shard& shard,
                           const Loss& loss, int threads) {
  std::unique_ptr<LatentEvaluator> evaluator;
  cluster.together([&] {
    evaluator =
        begin_forecasts(model, point, loss.objective == Objective::direct ? Output::total_variance : Output::loss);
  });
  const Observation observation = model.observation(point);
  return BinnedLosses::over(cluster, shard, threads, [&]() -> BlockTask {
    return [&, panel = std::shared_ptr(evaluator->make_panel()), latent = Marginals(), losses = Vector()](
               const Rows& rows, Sums sums) mutable {
      panel->forward(rows, latent);
      losses_by_row(observation, rows, latent, loss, losses);
      for (Index i = 0; i < rows.count(); ++i) {
        const double weight = observation.weight(rows, i);
        BinnedLosses::add(sums, rows.global_number(i), weight * losses[i], weight);
      }
    };
  });
}

}  // namespace lgm
