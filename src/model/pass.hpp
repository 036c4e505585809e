#pragma once

#include "cluster/cluster.hpp"
#include "core/request.hpp"
#include "data/shard.hpp"

namespace lgm {

/// Adds one block's terms to the sums.
using BlockTask = std::function<void(const Rows&, Sums)>;

/// Describes a sum over blocks: how many totals it has, and how to add one block. It never communicates.
struct Summation {
  Index size = 0;
  /// Called once by each thread; the task holds that thread's workspace.
  std::function<BlockTask()> make_task;
  /// Whether to give the pass up when the job must stop, even outside an InterruptibleScope. All ranks then throw
  /// Interrupted.
  bool is_interruptible = false;
  bool is_for_root = false;            ///< Whether the other ranks can do without the totals.
  std::vector<ExactSum> so_far;        ///< The partial sums of an interrupted pass, which this one continues.
  bool keeps_finished_blocks = false;  ///< Then a stop waits for the end of a block.
};

/// One pass, ready to run. Every rank gives `summation` to `sum_over`, and the root gives the totals to `finish`.
struct Pass {
  Summation summation;
  std::function<Evaluation(ConstSpan totals)> finish;
  bool is_single = false;                                      ///< Whether its panels use single precision.
  std::function<Record()> prepared = [] { return Record(); };  ///< See LatentEvaluator::prepared.
};

struct Totals {
  std::vector<double> values;
  bool stop_wanted = false;  ///< Whether any rank has been asked to stop.
};

/// One pass: each rank sums those of `blocks` that it owns, and one reduction gives the totals, which are
/// bit-identical on any number of ranks and threads.
Totals sum_over(Cluster& cluster, const Shard& shard, const std::vector<Index>& blocks, int threads,
                const Summation& summation);

}  // namespace lgm
