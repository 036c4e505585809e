#pragma once

#include "model/additive/predictor.hpp"

namespace lgm {

/// One rank's rows of A, arranged for the passes of a sparse posterior.
///
/// If the largest term is a grouping factor with many levels, its weights are local: all the rows of a level lie on one
/// rank, which alone holds that level's weights. All the other weights are shared. Without such a term, a level is just
/// a run of rows, with no weights. Consecutive levels make up a chunk. The chunks depend on the data alone, and each is
/// summed in one order, so results do not depend on the ranks or the threads.
class ChunkedRows {
 public:
  /// It is collective. `theta` is the latent function's part.
  ChunkedRows(Cluster& cluster, const AdditivePredictor& predictor, ConstSpan theta, Shard shard, int threads,
              bool must_be_local);

  /// It adds the terms of the levels from `first` to `end`, which count from this rank's first, to sums that start as
  /// 0.
  using ChunkTask = std::function<void(Index first, Index end, Span sums)>;
  /// It is collective, and gives every rank the totals over all the chunks.
  Vector over_chunks(Index size, const ChunkTask& task) const;

  [[nodiscard]] Index own_levels() const { return std::ssize(first_rows) - 1; }
  /// The shared weights that meet a level in some row, ascending.
  [[nodiscard]] std::span<const std::int32_t> neighbours_of(Index level) const {
    return {neighbours.data() + first_neighbours[level], neighbours.data() + first_neighbours[level + 1]};
  }
  /// Those of them below `end`.
  [[nodiscard]] std::span<const std::int32_t> neighbours_of(Index level, Index end) const {
    const auto all = neighbours_of(level);
    return all.first(all.empty() || all.back() < end ? all.size() : std::ranges::lower_bound(all, end) - all.begin());
  }
  [[nodiscard]] std::span<const std::int32_t> weights_of(Index row) const {
    return {weights.data() + first_entries[row], weights.data() + first_entries[row + 1]};
  }
  /// A level's part of a symmetric matrix is its own block, by rows, and then `effects` values for each neighbour. This
  /// is where that starts.
  [[nodiscard]] Index block_start(Index level) const { return effects * (level * effects + first_neighbours[level]); }

  Cluster& cluster;
  Index total_rows;
  Index shared = 0;       ///< The number of shared weights.
  Index effects = 0;      ///< The number of weights of one level.
  Index first_level = 0;  ///< The global number of this rank's first.

  mutable bool stop_wanted = false;

  Columns observed;  ///< It has no features, and only what the likelihood reads.
  std::vector<Index> first_rows{0};
  std::vector<Index> first_neighbours{0};
  std::vector<std::int32_t> neighbours;
  // Each row's entries for shared weights, in ascending order, and then its values for its level's weights.
  std::vector<Index> first_entries{0};
  std::vector<std::int32_t> weights;
  std::vector<double> values;
  std::vector<std::int32_t> places;  ///< They are among the level's neighbours.
  std::vector<double> level_values;

 private:
  void cut_chunks(const AdditivePredictor& predictor, const std::vector<Index>& counts, double level_work);
  void gather_levels(Columns& columns, std::vector<double> levels);
  void read_entries(const AdditivePredictor& predictor, ConstSpan theta);
  void find_neighbours();

  int threads_;
  std::vector<Index> chunk_starts_;  ///< They are global levels.
  Shard chunks_;                     ///< It has one empty row for each chunk, so that `sum_over` can deal them out.
};

/// Calls work(p) with a number of effects that is a constant if it is small, so that the loops over them unroll.
template <class Work>
void with_effects(Index effects, Work work) {
  if (effects == 0) return work(std::integral_constant<Index, 0>());
  if (effects == 1) return work(std::integral_constant<Index, 1>());
  if (effects == 2) return work(std::integral_constant<Index, 2>());
  work(effects);
}

}  // namespace lgm
