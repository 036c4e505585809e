#pragma once

#include "model/model.hpp"
#include "optimize/stage.hpp"

namespace lgm {

/// The stages of a GLM or a GP. Those that learn theta come first. The last is `final_fit`, unless `direct` runs on
/// minibatches and ends by early stopping. If there is no theta to learn and no need for a warm start, as for a GLM
/// with default options, that is the only stage. `is_exact` is as in GpShape.
std::vector<Stage> latent_plan(const Model& model, const Vector& theta, const Blocks& blocks, bool is_exact = false);

/// For --certifiable: theta is learned on the rows that were split off, and then q alone on the others.
std::vector<Stage> certifiable_plan(const Model& model, const Vector& theta, const Blocks& prior_rows, Index rows);

/// Fits q on all the training rows under the options as given.
Stage final_fit(const Model& model, Index rows);

/// The loss, regulariser and constraints of `final_fit`.
Problem final_problem(const Spec& spec);

/// Whether the plan takes minibatches or validation rows, for which the rows must be in a random order.
bool needs_shuffle(const Model& model, const Vector& theta);

/// Refuses a model whose matrices exceed the root's memory budget. `is_full` says whether passes give M x M curvature
/// matrices, as Latent::has_full_curvature does.
void require_memory(const Spec& spec, Index weights, bool is_full, int threads, Index blocks = 1);

}  // namespace lgm
