#pragma once

#include "model/model.hpp"
#include "optimize/optimizer.hpp"

namespace lgm {

struct Stage {
  std::string name;
  Family family;
  std::unique_ptr<Optimizer> optimizer;
  bool learns_theta = false;
  bool on_prior_rows = false;
};

/// The optimisers of a run, in order. Each starts where the one before ended. Those that learn theta come first.
/// The last is `final_fit`, unless `direct` is stopped early on purpose.
std::vector<Stage> make_plan(const Model& model, const Vector& theta, const Blocks& blocks);

/// For --certifiable: theta is learned on the rows that were split off, and then q alone on the others.
std::vector<Stage> certifiable_plan(const Model& model, const Vector& theta, const Blocks& prior_rows);

/// Fits q on all the training rows under the options as given.
Stage final_fit(const Model& model);

/// What that stage minimises.
Problem final_problem(const Options& options);

/// Whether the plan takes minibatches or validation rows, for which the rows must be in a random order.
bool needs_shuffle(const Model& model, const Vector& theta);

/// For the root: refuses a model whose matrices exceed its memory budget. `is_full` is as Latent::has_full_curvature.
void require_memory(const Options& options, Index weights, bool is_full, int threads);

}  // namespace lgm
