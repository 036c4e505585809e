// All that the bounds of a GLM or a GP need from the data, in one pass.
#pragma once

#include "data/split.hpp"
#include "model/model.hpp"

namespace lgm {

struct CertifiedRows {
  double count = 0;
  std::vector<double> mean_losses;
  /// The largest |a|^2, or in a GP the largest k(x, x), which is never less.
  double largest_prior_variance = 0;
  double largest_residual = 0;  ///< The largest distance of a target from the prior's mean.
  // For two classes.
  double gibbs_error = 0;
  std::vector<double> margin_losses;  ///< As MarginLosses adds them up.
};

/// Collective.
CertifiedRows measure_rows(Cluster& cluster, const Model& model, const Point& point, const Shard& shard,
                           const Split& certified, const std::vector<Loss>& losses, int threads);

}  // namespace lgm
