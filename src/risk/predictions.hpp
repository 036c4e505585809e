#pragma once

#include "model/model.hpp"

namespace lgm {

/// One row for each of a shard's rows, in the target's own units. A row that lacks an input is NaN throughout.
struct Predictions {
  Strings names;
  Matrix values;
};

/// Collective. mean and sd of the target, latent_mean and latent_sd, the quantiles, and the probability of each label.
/// If any row has its target: that value, its log density and, but for a label, its place in the distribution.
Predictions predict(Cluster& cluster, const Model& model, const Point& point, Shard shard,
                    const std::vector<double>& quantiles, int threads, bool allows_single = false);
/// Refuses quantiles that `predict` would refuse.
void require_levels(const std::vector<double>& quantiles);

struct Figure {
  const char* name;
  double value;
  const char* meaning;
};

/// Weighted means over the rows. NaN where one does not apply.
struct Scores {
  Risks risks;
  double rmse = kNaN;
  double coverage_90 = kNaN;
  double error_rate = kNaN;
  double perplexity = kNaN;

  /// Those that apply.
  [[nodiscard]] std::vector<Figure> figures() const;
};

/// Collective.
Scores score(Cluster& cluster, const Model& model, const Point& point, const Shard& shard, int threads);

}  // namespace lgm
