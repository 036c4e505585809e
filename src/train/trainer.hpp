#pragma once

#include "train/checkpoints.hpp"
#include "train/coordinator.hpp"
#include "train/schedule.hpp"

namespace lgm {

/// Collective. The training loop of every model. It iterates until the run ends or must stop, and leaves a checkpoint.
/// Every rank has `run.model`. The rest of `run`, and the schedule, are used on the root alone.
Status run_training_loop(Cluster& cluster, Run& run, Coordinator& coordinator, Schedule& schedule,
                         Checkpoints& checkpoints, Observer& observer);

/// What identifies a data set, whatever its format and its sharding.
struct DataIdentity {
  std::uint64_t fingerprint = 0;
  Index rows = 0;
};
/// Collective. Refuses data that differs from what the run was trained on. Only the root's `trained` is used.
void require_same_data(Cluster& cluster, DataIdentity trained, DataIdentity found, const std::string& data_name,
                       const std::string& run_name);
/// Collective. Records the fingerprint of a new run's test data, and on a resume refuses different test data.
void keep_test_data(Cluster& cluster, Run& run, std::optional<std::uint64_t> fingerprint);

}  // namespace lgm
