#include "model/pass.hpp"

#include <numeric>

#include "core/threads.hpp"

namespace lgm {

namespace {

/// Sums this rank's blocks, and returns false if it was interrupted. A block is summed completely or not at all.
bool sum_own(Cluster& cluster, const Shard& shard, const std::vector<Index>& blocks, int threads,
             const Summation& summation, Sums sums) {
  std::vector<std::vector<ExactSum>> helpers(threads);
  std::vector<BlockTask> tasks(threads);
  std::atomic<bool> is_given_up = false;
  std::optional<InterruptibleScope> own_scope;
  if (summation.is_interruptible) own_scope.emplace(cluster.stop(), kPatienceInStep);
  const InterruptibleScope* scope = InterruptibleScope::current();
  const auto sum_window = [&](const Shard& window, std::span<const Index> its_blocks) {
    const Ledger::Entry computing(cluster.ledger(), Activity::compute);
    parallel_for(threads, std::ssize(its_blocks), [&](int thread) -> ItemTask {
      if (!tasks[thread]) tasks[thread] = summation.make_task();
      if (thread > 0) helpers[thread].resize(summation.size);
      return [&, own = thread > 0 ? Sums(helpers[thread]) : sums, thread](Index item) {
        if (InterruptibleScope::is_overdue(scope)) is_given_up = true;
        const InterruptibleScope within_block(summation.keeps_finished_blocks ? nullptr : scope);
        if (!is_given_up) tasks[thread](window.block(its_blocks[item]), own);
      };
    });
    if (is_given_up) throw Interrupted();
  };
  try {
    const Ledger::Entry reading(cluster.ledger(), Activity::input);
    shard.each_window(blocks, sum_window);
  } catch (const Interrupted&) {
    is_given_up = true;  // The blocks that were finished still count.
  }
  for (const auto& helper : helpers) merge_each(sums, helper);
  return !is_given_up;
}

}  // namespace

Totals sum_over(Cluster& cluster, const Shard& shard, const std::vector<Index>& blocks, int threads,
                const Summation& summation) {
  const Ledger::Entry computing(cluster.ledger(), Activity::compute);
  std::vector<Index> mine;
  std::ranges::copy_if(blocks, std::back_inserter(mine), [&](Index block) { return shard.owns(block); });
  std::vector<ExactSum> sums(summation.size);
  if (summation.so_far.size() > sums.size()) throw std::runtime_error("the stored sums are not those of this pass.");
  if (cluster.is_root()) merge_each(sums, summation.so_far);
  const bool is_whole = sum_own(cluster, shard, mine, threads, summation, sums);
  std::array<Index, 2> counts{is_whole ? 0 : 1, cluster.stop().is_asked() ? 1 : 0};
  cluster.sum(counts);
  const auto [unfinished, stops] = counts;
  summation.is_for_root ? cluster.sum_to_root(sums) : cluster.sum(sums);
  if (unfinished > 0) {
    if (stops > 0) cluster.stop().ask(Stop::kSoon);
    throw Interrupted(std::move(sums));
  }
  if (summation.is_for_root && !cluster.is_root()) sums.clear();
  return {values_of(sums), stops > 0};
}

}  // namespace lgm
