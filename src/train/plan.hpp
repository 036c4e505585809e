#pragma once

#include "model/model.hpp"
#include "optimize/stage.hpp"

namespace lgm {

/// The stages of a GLM or a GP. Those that learn theta come first.
/// The last is `final_fit`, unless `direct` is stopped early on purpose.
std::vector<Stage> latent_plan(const Model& model, const Vector& theta, const Blocks& blocks);

/// For --certifiable: theta is learned on the rows that were split off, and then q alone on the others.
std::vector<Stage> certifiable_plan(const Model& model, const Vector& theta, const Blocks& prior_rows);

/// Fits q on all the training rows under the options as given.
Stage final_fit(const Model& model);

/// The problem of that stage.
Problem final_problem(const Spec& spec);

/// Whether the plan takes minibatches or validation rows, for which the rows must be in a random order.
bool needs_shuffle(const Model& model, const Vector& theta);

/// For the root: refuses a model whose matrices exceed its memory budget. `is_full` is as Latent::has_full_curvature.
void require_memory(const Spec& spec, Index weights, bool is_full, int threads);

}  // namespace lgm
