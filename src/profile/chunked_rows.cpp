#include "profile/chunked_rows.hpp"

#include <bit>
#include <boost/sort/spreadsort/integer_sort.hpp>
#include <numeric>

#include "core/error.hpp"
#include "core/threads.hpp"
#include "data/exchange.hpp"
#include "data/shuffle.hpp"

namespace lgm {
namespace {

constexpr Index kBatchRows = 512;

}  // namespace

ChunkedRows::ChunkedRows(Cluster& ranks, const LinearPredictor& of, const Schema& schema, ConstSpan theta,
                         const ProfileData& data, bool must_be_local, bool are_read_often)
    : cluster(ranks),
      predictor(of),
      total_rows(data.shard.blocks.rows),
      dense(of.dense_columns(true)),
      shared(of.size()),
      functions(of.weight_functions(dense)),
      threads_(data.threads),
      theta_(as_vector(theta)) {
  const Ledger::Entry entry(cluster.ledger(), Activity::compute);
  const std::optional<LevelPlan> plan = LevelPlan::of(cluster, predictor, data.shard, theta, must_be_local);
  plan ? arrange_by_levels(schema, data, *plan) : arrange_in_runs(data);
  first_weights.resize(first_rows.size());
  window_rows_ = std::max(kBatchRows, source_->stream.window_rows / threads_);
  if (are_read_often && data.may_take && !source_->is_streamed()) keep_batches(schema);
  find_neighbours(data.near);
}

/// Each chunk's sums are added to the exact ones in full. So there are as many chunks as keep that below the work
/// itself, and if the shard's own `blocks` do, the rows need not move.
Index ChunkedRows::count_chunks(double work, double sums, Index blocks) const {
  // Long work gets some chunks in any case, so that ranks can share it.
  constexpr double kLongWork = 4e6;
  constexpr double kChunksForLongWork = 16;
  constexpr double kMostChunks = 4096;
  constexpr double kFewestRows = 128;
  if (blocks > 0 && work > 16 * sums * static_cast<double>(blocks)) return blocks;
  const double wanted =
      std::min(std::clamp(work / (4 * sums), std::clamp(work / kLongWork, 2.0, kChunksForLongWork), kMostChunks),
               std::max(static_cast<double>(total_rows) / kFewestRows, 1.0));
  return static_cast<Index>(std::bit_floor(static_cast<std::size_t>(wanted)));
}

void ChunkedRows::arrange_by_levels(const Schema& schema, const ProfileData& data, const LevelPlan& plan) {
  constexpr Index kMostForDenseSchur = 5000;
  constexpr double kWorkOfChainLink = 40;
  const PlacedTerm& last = predictor.terms().back();
  std::tie(is_chain, band, shared) = std::tie(plan.is_chain, plan.band, last.weights.first);
  effects = is_chain ? 1 : band;

  double work = plan.work + row_work() + (is_chain ? kWorkOfChainLink * static_cast<double>(last.weights.size) : 0);
  const auto order = static_cast<double>(shared);
  double sums =
      std::min(pairs_among(order), is_chain ? plan.joined_pairs + kDirectSlotsBesideChains * order : work) + 1;
  // Levels that join very many weights are left to solves, whose sums are a few vectors.
  if (!is_chain && shared > kMostForDenseSchur && plan.work > 4 * row_work() &&
      predictor.terms()[predictor.terms().size() - 2].is_grouping())
    std::tie(work, sums) = std::pair(row_work(), 8 * order);
  // A level's work is only bounded, and may be far less than adding up a large matrix once more.
  constexpr double kManySums = 1e6;
  constexpr Index kMostChunksOfManySums = 64;
  const Index wanted = count_chunks(work, sums, 0);
  const Index chunks = sums > kManySums ? std::min(wanted, kMostChunksOfManySums) : wanted;
  const std::vector<Index>& counts = plan.counts;
  for (Index level = 0, before = 0; level < std::ssize(counts); before += counts[level++]) {
    while (std::ssize(chunk_starts_) < chunks && before * chunks >= std::ssize(chunk_starts_) * total_rows)
      chunk_starts_.push_back(level);
  }
  chunk_starts_.resize(chunks + 1, std::ssize(counts));
  chunks_ = Shard::of_rank({chunks, 1}, cluster.rank(), cluster.size());
  first_level = chunk_starts_[chunks_.first_block];
  first_weight = shared + plan.starts[first_level];
  for (Index level = first_level; level < chunk_starts_[chunks_.end_block]; ++level) {
    first_rows.push_back(first_rows.back() + counts[level]);
    first_weights.push_back(plan.starts[level + 1] - plan.starts[first_level]);
  }

  RowKeys keys{[&](const Rows& rows) { return plan.levels_of(last, entries(theta_), rows); }, {}, first_rows};
  for (int rank = 0; rank <= cluster.size(); ++rank)
    keys.rank_starts.push_back(chunk_starts_[chunks_.blocks.first_block(rank, cluster.size())]);
  own_ = grouped(cluster, data.may_take ? std::move(data.shard) : Shard(data.shard), schema.width(), keys, data.near);
}

void ChunkedRows::arrange_in_runs(const ProfileData& data) {
  const Blocks blocks = data.shard.blocks;
  const Index wanted =
      count_chunks(row_work(), std::min(pairs_among(static_cast<double>(shared)), row_work()) + 1, blocks.count());
  const Blocks runs = wanted == blocks.count() ? blocks : Blocks{total_rows, (total_rows - 1) / wanted + 1};
  chunks_ = Shard::of_rank({runs.count(), 1}, cluster.rank(), cluster.size());
  chunk_starts_.resize(runs.count() + 1);
  std::iota(chunk_starts_.begin(), chunk_starts_.end(), 0);
  first_level = chunks_.first_block;
  origin_ = runs.first_row(first_level);
  for (Index run = first_level; run < chunks_.end_block; ++run) first_rows.push_back(runs.first_row(run + 1) - origin_);

  const bool must_move = runs.block_rows != blocks.block_rows && cluster.size() > 1;
  if (!must_move && !data.may_take) return static_cast<void>(source_ = &data.shard);
  own_ = data.may_take ? std::move(data.shard) : Shard(data.shard);
  if (must_move) own_ = with_blocks(cluster, std::move(own_), runs.block_rows);
}

/// A window reaches one batch into the next, so that no batch lies across two. Each thread works on one of the latest.
std::shared_ptr<const Columns> ChunkedRows::window_at(Index first_row) const {
  const std::scoped_lock lock(reading_);
  for (const auto& [start, columns] : windows_) {
    if (start == first_row) return columns;
  }
  if (std::ssize(windows_) > threads_) windows_.pop_front();
  const Index count = std::min(window_rows_ + kBatchRows, first_rows.back() - first_row);
  return windows_
      .emplace_back(first_row, std::make_shared<const Columns>(source_->stream.fetch(origin_ + first_row, count)))
      .second;
}

template <class Visit>
void ChunkedRows::each_stretch(Index first_row, Index end_row, Visit visit) const {
  std::shared_ptr<const Columns> window;
  for (Index row = first_row, start = 0, count = 0; row < end_row; row += count) {
    count = std::min(kBatchRows, end_row - row);
    if (predictor.has_free_levels()) {
      const Index cut = *(std::ranges::upper_bound(first_rows, row + count) - 1);
      if (cut > row) count = cut - row;
    }
    if (source_->is_streamed() && (!window || row >= start + window_rows_))
      window = window_at(start = row - row % window_rows_);
    visit(Rows(window ? *window : source_->held, row - start, count), row);
  }
}

void ChunkedRows::read(const Rows& rows, ConstSpan theta, Design& out) const {
  predictor.design(rows, theta, {.dense = dense, .zeros_from = is_chain ? predictor.size() : shared}, out);
  require_weights_for(out.unseen);
}

/// Without the memory for them, each pass makes the batches again.
void ChunkedRows::keep_batches(const Schema& schema) {
  const Index for_each_row = 8 * (dense + schema.width()) + 16 * (predictor.width() - dense);
  if (static_cast<double>(first_rows.back() * for_each_row) > cluster.memory_of_rank().bytes / 2) return;
  Design design;
  for (const Index chunk : chunks_.own_blocks()) {
    each_stretch(first_rows[chunk_starts_[chunk] - first_level], first_rows[chunk_starts_[chunk + 1] - first_level],
                 [&](const Rows& rows, Index first_row) {
                   heed_stop();
                   read(rows, entries(theta_), design);
                   batches_[first_row].design = {design.dense, design.starts, design.weights, design.values};
                 });
  }
  own_.held.sparse = {};
  for (const Index c : schema.features()) {
    if (!schema.columns[c].names_clusters) own_.held.dense[c] = std::vector<double>();
  }
}

void ChunkedRows::each_batch(Index first, Index end, ConstSpan theta, const BatchVisitor& visit) const {
  Batch fresh;
  each_stretch(first_rows[first], first_rows[end], [&](const Rows& rows, Index first_row) {
    if (!batches_.empty()) return visit(rows, batches_.at(first_row), first_row);
    read(rows, theta, fresh.design);
    if (slots_ != nullptr) search(first_row, fresh);
    visit(rows, fresh, first_row);
  });
}

void ChunkedRows::each_row(const std::function<void(Index, std::span<const std::int32_t>)>& visit) const {
  each_chunk([&](Index first, Index end) {
    each_batch(first, end, entries(theta_), [&](const Rows& rows, const Batch& batch, Index first_row) {
      heed_stop();
      for (Index i = 0; i < rows.count(); ++i) visit(first_row + i, batch.design.weights_of(i, effects));
    });
  });
}

void ChunkedRows::each_chunk(const std::function<void(Index, Index)>& visit) const {
  for (const Index chunk : chunks_.own_blocks()) {
    visit(chunk_starts_[chunk] - first_level, chunk_starts_[chunk + 1] - first_level);
    if (spill_) spill_->release();
  }
}

void ChunkedRows::find_neighbours(const OutputPath& near) {
  constexpr double kCopiesOfBlocks = 4;  // A step holds the present curvature and the best, at two points.
  constexpr Index kMostEntriesInMemory = 100'000;
  if (effects == 0) {
    block_starts_.resize(first_rows.size());
    return first_neighbours_.resize(first_rows.size());
  }
  Index most = 0;
  double most_values = 0;
  for (Index level = 0; level < own_levels(); ++level) {
    const Index own =
        std::min(shared, dense + (first_rows[level + 1] - first_rows[level]) * (predictor.width() - dense - effects));
    most += own;
    most_values += static_cast<double>((is_chain ? std::min(own, kMostNeighboursOfChain) : own) *
                                       (first_weights[level + 1] - first_weights[level]));
  }
  const double room = cluster.memory_of_rank().bytes / 2;
  if ((source_->is_streamed() && most > kMostEntriesInMemory) || kCopiesOfBlocks * sizeof(double) * most_values > room)
    spill_ = std::make_shared<Spill>(near);
  neighbours_ = {most, spill_.get()};

  std::int32_t* end = neighbours_.data();
  std::vector<std::int32_t> last_level(shared, -1);
  std::int32_t level = 0;
  const auto end_levels_before = [&](Index row) {
    for (; level < own_levels() && first_rows[level + 1] <= row; ++level) {
      for (std::int32_t d = 0; d < dense; ++d) *end++ = d;
      std::int32_t* first = neighbours_.data() + first_neighbours_.back();
      boost::sort::spreadsort::integer_sort(first, end);
      first_neighbours_.push_back(end - neighbours_.data());
      block_starts_.push_back(block_starts_.back() +
                              (first_weights[level + 1] - first_weights[level]) * (band + (end - first)));
    }
  };
  each_row([&](Index row, std::span<const std::int32_t> weights) {
    end_levels_before(row);
    for (const std::int32_t weight : weights) {
      if (std::exchange(last_level[weight], level) != level) *end++ = weight;
    }
  });
  end_levels_before(first_rows.back());
}

void ChunkedRows::search(Index first_row, Batch& batch) const {
  batch.places.clear();
  batch.known.clear();
  if (batch.design.weights.empty()) return;
  batch.places.reserve(effects > 0 ? batch.design.weights.size() - effects * batch.design.rows() : 0);
  thread_local std::vector<std::int32_t> place_of;  // By the shared weight, for the neighbours of `mapped`.
  if (effects > 0 && std::ssize(place_of) < shared) place_of.resize(shared);
  Index level = std::ranges::upper_bound(first_rows, first_row) - first_rows.begin() - 1;
  for (Index i = 0, mapped = -1; i < batch.design.rows(); ++i) {
    const auto weights = batch.design.weights_of(i, effects);
    slots_->search(weights, batch.known);
    if (effects == 0) continue;
    while (first_rows[level + 1] <= first_row + i) ++level;
    if (std::exchange(mapped, level) != level) {
      for (std::int32_t place = 0; const std::int32_t weight : neighbours_of(level)) place_of[weight] = place++;
    }
    for (const std::int32_t weight : weights) batch.places.push_back(place_of[weight]);
  }
}

void ChunkedRows::use_slots(const PairSlots& slots) {
  const Ledger::Entry entry(cluster.ledger(), Activity::compute);
  slots_ = &slots;
  for (auto& [first_row, batch] : batches_) {
    heed_stop();
    search(first_row, batch);
    batch.known.shrink_to_fit();
  }
}

Vector ChunkedRows::over_chunks(Index size, const ChunkTask& task) const {
  const auto make_task = [&]() -> BlockTask {
    return [&, own = std::vector<double>()](const Rows& chunk, Sums sums) mutable {
      own.assign(size, 0);
      const Index number = chunk.global_number(0);
      task(chunk_starts_[number] - first_level, chunk_starts_[number + 1] - first_level, own);
      add_each(sums, own);
      if (spill_) spill_->release();
    };
  };
  const Totals totals = sum_over(cluster, chunks_, chunks_.own_blocks(), threads_, {size, make_task});
  stop_wanted = stop_wanted || totals.stop_wanted;
  return as_vector(totals.values);
}

Vector ChunkedRows::over_chunks_exactly(const Vector& start, const ChunkTask& task) const {
  const Ledger::Entry entry(cluster.ledger(), Activity::compute);
  const InterruptibleScope* scope = InterruptibleScope::current();
  std::vector<Vector> of_threads(threads_);
  parallel_for(threads_, chunks_.end_block - chunks_.first_block, [&](int thread) -> ItemTask {
    return [&, sums = entries(of_threads[thread] = start)](Index own) {
      heed_stop(scope);
      const Index chunk = chunks_.first_block + own;
      task(chunk_starts_[chunk] - first_level, chunk_starts_[chunk + 1] - first_level, sums);
      if (spill_) spill_->release();
    };
  });
  Vector totals = Vector::Zero(start.size());
  for (const Vector& sums : of_threads) {
    if (sums.size() > 0) totals += sums - start;
  }
  cluster.sum_exact_terms(entries(totals));
  return totals;
}

}  // namespace lgm
