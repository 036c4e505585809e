#pragma once

#include "model/model.hpp"
#include "optimize/stage.hpp"

namespace lgm {

/// The stages of a GLM or a GP. Those that learn theta come first. The last is `final_fit`, unless `direct` runs on
/// minibatches and ends by early stopping. If there is no theta to learn and no need for a warm start, that is the only
/// stage. So is Newton's method under a sparse posterior. `is_exact` is as in GpShape.
std::vector<Stage> latent_plan(const Model& model, const Vector& theta, const Blocks& blocks, bool is_exact = false);

/// For --certifiable: theta is learned on the rows that were split off, and then q alone on the others.
std::vector<Stage> certifiable_plan(const Model& model, const Vector& theta, const Blocks& prior_rows, Index rows);

/// Fits q on all the training rows under the options as given.
Stage final_fit(const Model& model, Index rows);

/// The problem under which theta is learned, and which gives the final fit its starting q. It has the plain log loss
/// and no constraints: a bounded loss would drive the noise to infinity, as a point estimate would the prior's scale.
/// If the final loss is bounded, `collapsed` is replaced by `elbo` too, because it can drive the noise to 0, where a
/// bounded loss is flat.
Problem variational_problem(const Spec& spec);
/// The loss, regulariser and constraints of `final_fit`.
Problem final_problem(const Spec& spec);

/// Whether the plan takes minibatches or validation rows, for which the rows must be in a random order.
bool needs_shuffle(const Model& model, const Vector& theta);

}  // namespace lgm
