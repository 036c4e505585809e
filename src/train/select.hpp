#pragma once

#include "train/data/training_data.hpp"

namespace lgm {

/// Collective. Runs the trials that are left, and then fits the chosen candidate on all the rows.
/// `run` is the fit that was under way, or for a new comparison has only the part of its model that the data decides.
Status run_comparison(Cluster& cluster, TrainingData& data, Run& run, bool is_new, const LegSettings& leg,
                      Checkpoints& checkpoints, Observer& observer, Observer& of_inputs);

}  // namespace lgm
