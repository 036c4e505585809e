#pragma once

#include "train/subject.hpp"

namespace lgm {

/// Collective. Runs the trials that are left, and then fits the chosen candidate on all the rows.
/// `run` is the fit that was under way, or for a new comparison has only the subject's part of `fitted`.
Status run_comparison(Cluster& cluster, Subject& subject, Run& run, bool is_new, Checkpoints& checkpoints,
                      Observer& observer);

}  // namespace lgm
