#pragma once

#include "model/model.hpp"

namespace lgm {

/// One row for each of a shard's rows, in the target's own units. A row that lacks an input is NaN throughout.
struct Predictions {
  Strings names;
  Matrix values;
};

/// mean and sd of the target, latent_mean and latent_sd, the quantiles, the probability of each label, and with
/// `has_target` the log density.
Predictions predict(const Model& model, const Point& point, Shard shard, const std::vector<double>& quantiles,
                    bool has_target, int threads);

/// Weighted means over the rows. NaN where one does not apply.
struct Scores {
  Risks risks;
  double rmse = kNaN;
  double coverage_90 = kNaN;
  double error_rate = kNaN;
  double perplexity = kNaN;
};

/// Collective.
Scores score(Cluster& cluster, const Model& model, const Point& point, const Shard& shard, int threads);

}  // namespace lgm
