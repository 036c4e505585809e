#pragma once

#include "train/checkpoints.hpp"
#include "train/coordinator.hpp"
#include "train/schedule.hpp"

namespace lgm {

/// Collective. The training loop of every model. It iterates until the run ends or must stop, and leaves a checkpoint.
/// Every rank has `run.model`. The rest of `run`, and the schedule, are used on the root alone.
Status run_training_loop(Cluster& cluster, Run& run, Coordinator& coordinator, Schedule& schedule,
                         Checkpoints& checkpoints, Observer& observer);

}  // namespace lgm
