#pragma once

#include "train/trials.hpp"

namespace lgm {

/// Where a comparison's messages and checkpoints go. Only the root uses them.
struct TrialOutputs {
  Checkpoints& checkpoints;
  Observer& of_leg;
  Observer& of_inputs;  ///< As `open_table` takes it.
  TrialObserver& of_trials;
};

/// Collective. A fit to a small table gains little from ranks, and has the same bits on one. So each rank then reads
/// the whole table, and does a stretch of the remaining trials alone. The next trial must not follow the one before it.
///
/// The root has the first stretch, with its progress and checkpoints. The scores up to the first trial that a rank has
/// failed to finish are added, and the rest is left to all the ranks together. Returns whether the root was stopped,
/// which leaves its trial in `run`.
bool deal_trials(const Trials& trials, const LegSettings& leg, const TrialOutputs& outputs);

}  // namespace lgm
