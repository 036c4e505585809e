#pragma once

#include "train/train.hpp"

namespace lgm {

/// Collective. A leg of a topic model's run: a new one, of which `run` has only the options, or else a resumed one.
Status run_topic_leg(Cluster& cluster, Run& run, bool is_new, const LegSettings& leg, Observer& observer);

}  // namespace lgm
