// A check of q against the exact posterior, by importance sampling (Yao, Vehtari, Simpson and Gelman 2018).

#pragma once

#include "model/model.hpp"
#include "model/pass.hpp"

namespace lgm {

/// Collective. log p(data, w) - log q(w), up to a constant, for draws w from a GLM's dense q at its hyperparameters.
/// One pass evaluates all the draws.
Vector log_importance_weights(Cluster& cluster, const Model& model, const Point& point, const Shard& shard, Index draws,
                              int threads);

/// The shape of a generalised Pareto distribution for the largest weights, by the estimator of Zhang and Stephens
/// (2009) as Vehtari and others (2024) use it. Weights that differ only by rounding have no tail, and give 0.
double pareto_shape(Vector log_weights);

}  // namespace lgm
