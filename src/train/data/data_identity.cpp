#include "train/data/data_identity.hpp"

#include <bit>

#include "core/error.hpp"
#include "core/random.hpp"

namespace lgm {

void require_same_data(Cluster& cluster, DataIdentity trained, DataIdentity found, const std::string& data_name,
                       const std::string& run_name) {
  cluster.together([&] {
    if (!cluster.is_root() || found.fingerprint == trained.fingerprint) return;
    refuse(
        "{} is not the data that {} was trained on ({} rows then, {} now).\n"
        "Point --data at the same rows in the same order. For other data, start a new run from this one with --init.",
        data_name, run_name, trained.rows, found.rows);
  });
}

void keep_test_data(Cluster& cluster, Run& run, std::optional<std::uint64_t> fingerprint) {
  cluster.together([&] {
    if (!fingerprint || std::exchange(run.test_fingerprint, fingerprint).value_or(*fingerprint) == fingerprint) return;
    refuse("{} is not the test data that the run has recorded its risks on.\nPoint --test at the original.",
           run.model.spec.data.test[0]);
  });
}

std::uint64_t fingerprint_of_target(Cluster& cluster, const Shard& shard, const Schema& schema) {
  const Index target = schema.find(Role::target).value();
  std::uint64_t sum = 0;
  cluster.together([&] {
    shard.each_block([&](const Rows& rows, Index /*first_row*/) {
      for (Index i = 0; i < rows.count(); ++i)
        sum += split_mix(split_mix(rows.global_number(i)) ^ std::bit_cast<std::uint64_t>(rows.column(target)[i]));
    });
  });
  cluster.sum(std::span(&sum, 1));
  return sum;
}

}  // namespace lgm
