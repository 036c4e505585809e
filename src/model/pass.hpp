#pragma once

#include "cluster/cluster.hpp"
#include "core/request.hpp"
#include "data/shard.hpp"

namespace lgm {

/// Adds one block's terms to the sums.
using BlockTask = std::function<void(const Rows&, Sums)>;

/// Sums over blocks. It never communicates.
struct Summation {
  Index size = 0;
  /// Called once by each thread; the task holds that thread's workspace.
  std::function<BlockTask()> make_task;
  /// Whether to give the pass up when the job must stop. All ranks then throw Interrupted.
  bool is_interruptible = false;
  std::vector<ExactSum> so_far;  ///< Of an interrupted pass that this one finishes.
};

/// The local sums of one request, and what the root makes of their totals.
struct Pass {
  Summation summation;
  std::function<Evaluation(ConstSpan totals)> finish;
  bool is_single = false;  ///< The precision of its panels.
};

struct Totals {
  std::vector<double> values;
  bool stop_wanted = false;  ///< By any rank.
};

/// One pass: each rank sums those of `blocks` that it owns, and one allreduce gives all of them the totals, whose
/// bits depend on neither the ranks nor the threads.
Totals sum_over(Cluster& cluster, const Shard& shard, const std::vector<Index>& blocks, int threads,
                const Summation& summation);

}  // namespace lgm
