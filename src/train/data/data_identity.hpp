#pragma once

#include "cluster/cluster.hpp"
#include "data/shard.hpp"
#include "store/run.hpp"

namespace lgm {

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
/// Collective. It tells whether two readings with different columns have kept the same rows.
std::uint64_t fingerprint_of_target(Cluster& cluster, const Shard& shard, const Schema& schema);

}  // namespace lgm
