#pragma once

#include <deque>
#include <mutex>

#include "core/output_path.hpp"
#include "core/spill.hpp"
#include "model/terms/linear_predictor.hpp"
#include "model/terms/pair_slots.hpp"
#include "profile/level_block.hpp"
#include "profile/level_plan.hpp"

namespace lgm {

/// The training rows as a job holds them.
struct ProfileData {
  Shard& shard;
  bool may_take;  ///< Whether nothing else needs the shard's rows, so that they may be moved and not copied.
  int threads;
  OutputPath near;  ///< Streamed rows that must be reordered go to a scratch file beside it.
};

/// One rank's rows of A, arranged for the passes of a Profile.
///
/// If the largest term has many levels, as a LevelPlan finds, its weights are local: all the rows of a level lie on one
/// rank, which alone holds that level's weights. All the other weights are shared. Without such a term, a level is just
/// a run of rows, with no weights. Consecutive levels make up a chunk. The chunks depend on the data alone, and each is
/// summed in one order, so results do not depend on the ranks, the threads or whether the rows are streamed.
class ChunkedRows {
 public:
  /// Some consecutive rows of one chunk. Under free-form levels, only a level that exceeds a batch lies across two.
  struct Batch {
    Design design;                     ///< A row's last `effects` entries are those of its level.
    std::vector<std::int32_t> places;  ///< For each of the other entries, its place among the level's neighbours.
    std::vector<std::int32_t> known;   ///< What PairSlots::search gives for each row.
  };

  /// Collective. `theta` is the latent function's part, here and below. Rows that `are_read_often` are kept as batches.
  ChunkedRows(Cluster& cluster, const LinearPredictor& predictor, const Schema& schema, ConstSpan theta,
              const ProfileData& data, bool must_be_local, bool are_read_often);

  /// Adds the terms of the levels from `first` to `end`, which count from this rank's first, to sums that start as 0.
  using ChunkTask = std::function<void(Index first, Index end, Span sums)>;
  /// Collective. Gives every rank the totals over all the chunks.
  Vector over_chunks(Index size, const ChunkTask& task) const;

  /// The same for a task whose additions are exact in any order. Each thread's sums begin as `start`, which is taken
  /// off.
  Vector over_chunks_exactly(const Vector& start, const ChunkTask& task) const;
  /// Calls visit(first, end) for the levels of each of this rank's chunks in turn.
  void each_chunk(const std::function<void(Index first, Index end)>& visit) const;

  /// Calls work(block_of), where block_of(level) gives a GroupBlock or a ChainBlock.
  template <class Work>
  void with_blocks_of_levels(Work work) const {
    const auto of_groups = [&](auto size) {
      work([size](Index /*level*/) { return GroupBlock<decltype(size)>{size}; });
    };
    if (is_chain)
      return work([this](Index level) { return ChainBlock{first_weights[level + 1] - first_weights[level], band}; });
    if (effects == 0) return of_groups(std::integral_constant<Index, 0>());
    if (effects == 1) return of_groups(std::integral_constant<Index, 1>());
    if (effects == 2) return of_groups(std::integral_constant<Index, 2>());
    of_groups(effects);
  }
  /// Collective. As `over_chunks`, with visit(level, its block, sums) for each level.
  template <class Visit>
  Vector over_levels(Index size, Visit visit) const {
    return over_chunks(size, [&](Index first, Index end, Span sums) { each_level(first, end, sums, visit); });
  }
  /// Each chunk gets a copy of `visit`, which may so hold a workspace.
  template <class Visit>
  void each_level(Index first, Index end, Span sums, Visit visit) const {
    with_blocks_of_levels([&](auto block_of) {
      for (Index level = first; level < end; ++level) visit(level, block_of(level), sums);
    });
  }

  /// From now on, the batches have their places and slots.
  void use_slots(const PairSlots& slots);
  /// Visits the rows of a chunk's levels. `first_row` counts from this rank's first.
  using BatchVisitor = std::function<void(const Rows&, const Batch&, Index first_row)>;
  void each_batch(Index first, Index end, ConstSpan theta, const BatchVisitor& visit) const;
  /// Visits each of this rank's rows in order, with its shared weights beyond the dense columns.
  void each_row(const std::function<void(Index row, std::span<const std::int32_t> weights)>& visit) const;

  [[nodiscard]] Index own_levels() const { return std::ssize(first_rows) - 1; }
  [[nodiscard]] Index own_weights() const { return first_weights.back(); }
  /// The shared weights that meet a level in some row, ascending. All the dense columns count.
  [[nodiscard]] std::span<const std::int32_t> neighbours_of(Index level) const {
    return {neighbours_.data() + first_neighbours_[level], neighbours_.data() + first_neighbours_[level + 1]};
  }

  /// A level's part of a symmetric matrix is its own block, and then its block against its neighbours, as
  /// level_block.hpp lays them out. This is where that starts.
  [[nodiscard]] Index block_start(Index level) const { return block_starts_[level]; }
  /// Where a level's block of the prior starts in PriorValues::level. Groups all have the same one.
  [[nodiscard]] Index prior_start(Index level) const { return is_chain ? first_weights[level] * band : 0; }
  /// Zeros for the parts of all the levels. They lie in a scratch file if the rows do, or if they would not fit in
  /// memory.
  [[nodiscard]] LargeArray<double> level_values() const { return {block_starts_.back(), spill_.get()}; }

  Cluster& cluster;
  const LinearPredictor& predictor;
  Index total_rows;
  Index dense;        ///< The number of dense columns.
  Index shared;       ///< The number of shared weights.
  Index effects = 0;  ///< The number of its level's weights that a row has.
  bool is_chain = false;
  Index band = 0;          ///< As in LevelPlan.
  Index first_level = 0;   ///< The global number of this rank's first.
  Index first_weight = 0;  ///< The global number of that level's first weight.
  WeightFunctions functions;
  mutable bool stop_wanted = false;
  // These count from this rank's first, for each of its levels and then for the end.
  std::vector<Index> first_rows{0};
  std::vector<Index> first_weights{0};

 private:
  /// How many chunks suit this work, in pairs of weights, if each chunk has so many sums.
  [[nodiscard]] Index count_chunks(double work, double sums, Index blocks) const;
  [[nodiscard]] double row_work() const { return work_of_rows(predictor, total_rows); }
  void arrange_by_levels(const Schema& schema, const ProfileData& data, const LevelPlan& plan);
  void arrange_in_runs(const ProfileData& data);
  /// Calls visit(rows, first_row) for the batches between two of this rank's rows.
  template <class Visit>
  void each_stretch(Index first_row, Index end_row, Visit visit) const;
  /// Streamed rows, from a multiple of `window_rows_`.
  [[nodiscard]] std::shared_ptr<const Columns> window_at(Index first_row) const;
  void read(const Rows& rows, ConstSpan theta, Design& out) const;
  void search(Index first_row, Batch& batch) const;
  void keep_batches(const Schema& schema);
  void find_neighbours(const OutputPath& near);

  int threads_;
  Vector theta_;                     ///< At the start.
  std::vector<Index> chunk_starts_;  ///< Global levels.
  Shard chunks_;                     ///< One empty row for each chunk, so that `sum_over` can deal them out.
  Shard own_;
  const Shard* source_ = &own_;
  Index origin_ = 0;  ///< The number by which a stream knows this rank's first row.
  Index window_rows_ = 0;
  mutable std::mutex reading_;
  mutable std::deque<std::pair<Index, std::shared_ptr<const Columns>>> windows_;
  /// By their first rows. They are kept only if they can take the place of the features.
  std::map<Index, Batch> batches_;
  const PairSlots* slots_ = nullptr;
  std::vector<Index> first_neighbours_{0};
  LargeArray<std::int32_t> neighbours_;
  std::vector<Index> block_starts_{0};
  std::shared_ptr<Spill> spill_;
};

}  // namespace lgm
