#include "model/pass.hpp"

#include <numeric>

#include "core/threads.hpp"

namespace lgm {

Totals sum_over(Cluster& cluster, const Shard& shard, const std::vector<Index>& blocks, int threads,
                const Summation& summation, const std::function<bool()>& wants_stop) {
  std::vector<Index> mine;
  std::ranges::copy_if(blocks, std::back_inserter(mine), [&](Index block) { return shard.owns(block); });
  std::vector<ExactSum> sums(summation.size + 2);  // Two flags ride along.
  ExactSum& failures = sums[summation.size];
  ExactSum& stops = sums[summation.size + 1];
  std::exception_ptr failure;
  try {
    std::vector<std::vector<ExactSum>> helpers(threads);
    std::vector<BlockTask> tasks(threads);
    shard.each_window(mine, [&](const Shard& window, std::span<const Index> its_blocks) {
      parallel_for(threads, std::ssize(its_blocks), [&](int thread) -> ItemTask {
        if (!tasks[thread]) tasks[thread] = summation.make_task();
        if (thread > 0) helpers[thread].resize(summation.size);
        const Sums own = thread > 0 ? Sums(helpers[thread]) : Sums(sums).first(summation.size);
        return [&, own, thread](Index item) { tasks[thread](window.block(its_blocks[item]), own); };
      });
    });
    for (const auto& helper : helpers) merge_each(sums, helper);
  } catch (const std::exception&) {
    failure = std::current_exception();
    failures.add(1);
  }
  if (wants_stop && wants_stop()) stops.add(1);
  cluster.sum(sums);
  if (failures.value() > 0) {
    cluster.together([&] {
      if (failure) std::rethrow_exception(failure);
    });
  }
  Totals totals{std::vector<double>(summation.size), stops.value() > 0};
  std::transform(sums.begin(), sums.begin() + summation.size, totals.values.begin(), std::mem_fn(&ExactSum::value));
  return totals;
}

std::vector<Index> every_block(const Blocks& blocks) {
  std::vector<Index> all(blocks.count());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace lgm
