#pragma once

#include "train/checkpoints.hpp"
#include "train/course.hpp"
#include "train/service.hpp"

namespace lgm {

/// Collective. The one loop, for every model: it iterates until the run ends or must stop, and leaves a checkpoint.
/// Every rank has `run.fitted`; the rest of `run` and the course count on the root alone.
Status run_leg(Cluster& cluster, Run& run, Service& service, Course& course, Checkpoints& checkpoints,
               Observer& observer);

/// Collective. Refuses to resume on data with another fingerprint.
void require_same_data(Cluster& cluster, const Run& run, const std::string& path, std::uint64_t fingerprint,
                       Index rows);
/// Collective. Notes the test data of a new run, and refuses any other later.
void keep_test_data(Cluster& cluster, Run& run, std::optional<std::uint64_t> fingerprint);

}  // namespace lgm
