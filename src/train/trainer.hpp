#pragma once

#include "train/checkpoints.hpp"
#include "train/coordinator.hpp"
#include "train/schedule.hpp"

namespace lgm {

/// Collective. The one loop, for every model: it iterates until the run ends or must stop, and leaves a checkpoint.
/// Every rank has `run.model`. The rest of `run`, and the schedule, are used on the root alone.
Status run_training_loop(Cluster& cluster, Run& run, Coordinator& coordinator, Schedule& schedule,
                         Checkpoints& checkpoints, Observer& observer);

/// What identifies a data set, whatever its format and its sharding.
struct DataIdentity {
  std::uint64_t fingerprint = 0;
  Index rows = 0;
};
/// Collective. Refuses data other than the run was trained on. Only the root's `trained` counts.
void require_same_data(Cluster& cluster, DataIdentity trained, DataIdentity found, const std::string& data_name,
                       const std::string& run_name);
/// Collective. Notes the test data of a new run, and refuses any other later.
void keep_test_data(Cluster& cluster, Run& run, std::optional<std::uint64_t> fingerprint);

}  // namespace lgm
