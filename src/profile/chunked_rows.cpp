#include "profile/chunked_rows.hpp"

#include <bit>
#include <numeric>

#include "core/error.hpp"
#include "data/exchange.hpp"
#include "data/shuffle.hpp"

namespace lgm {
namespace {

constexpr Index kBatchRows = 512;

double pairs_among(double count) { return count * (count + 1) / 2; }

/// Only --init can bring about training rows that the model has no weight for.
void require_weights_for(const ConstMatrixRef& unseen) {
  if (unseen.isZero(0)) return;
  refuse_option(
      "init", "keeps the groups, times and sites of the earlier run, but these rows go beyond them.\nStart a new run.");
}

/// The level of each row under a grouping term.
std::vector<Index> levels_of_rows(const PlacedTerm& term, ConstSpan theta, const Rows& rows) {
  std::vector<Index> levels;
  levels.reserve(rows.count());
  for (Index first = 0; first < rows.count(); first += kBatchRows) {
    const RowEntries found =
        term.basis(rows.part(first, std::min(kBatchRows, rows.count() - first)), {term.theta.of(theta)});
    require_weights_for(found.unseen);
    for (const Index weight : found.weights.col(0)) levels.push_back(weight / term.basis.width);
  }
  return levels;
}

/// An upper bound on the pairs of shared weights that eliminating the levels touches.
double work_of_elimination(const LinearPredictor& predictor, const std::vector<Index>& counts) {
  std::vector<std::pair<Index, Index>> sizes_and_widths;
  for (const PlacedTerm& term : std::span(predictor.terms()).first(predictor.terms().size() - 1)) {
    Index width = term.basis.width;
    for (std::size_t k = 0; term.fixed && k < term.fixed->bases().size(); ++k)
      width += term.fixed->bases()[k].basis.width;
    sizes_and_widths.emplace_back(term.weights.size, width);
  }
  double work = 0;
  for (const Index count : counts) {
    Index neighbours = 0;
    for (const auto& [size, width] : sizes_and_widths) neighbours += std::min(size, count * width);
    work += pairs_among(static_cast<double>(neighbours));
  }
  return work;
}

}  // namespace

ChunkedRows::ChunkedRows(Cluster& ranks, const LinearPredictor& of, const Schema& schema, ConstSpan theta,
                         const ProfileData& data, bool must_be_local)
    : cluster(ranks),
      predictor(of),
      total_rows(data.shard.blocks.rows),
      dense(of.dense_columns(true)),
      shared(of.size()),
      functions(of.weight_functions(dense)),
      threads_(data.threads),
      theta_(as_vector(theta)) {
  // Few levels with many neighbours each are faster in the root's dense kernels than in scattered sums.
  constexpr Index kFewestLocalLevels = 50;
  constexpr Index kMostWeightsForRoot = 10'000;
  constexpr double kMostWorkOverRows = 20;
  const Ledger::Entry entry(cluster.ledger(), Activity::compute);
  const PlacedTerm& last = predictor.terms().back();
  if (last.is_grouping() && last.prior.copies >= (must_be_local ? 2 : kFewestLocalLevels)) {
    std::vector<Index> counts(last.prior.copies);
    cluster.together([&] {
      data.shard.each_block([&](const Rows& rows, Index /*first_row*/) {
        for (const Index level : levels_of_rows(last, theta, rows)) ++counts[level];
      });
    });
    cluster.sum(counts);
    const double level_work = work_of_elimination(predictor, counts);
    const double row_work = static_cast<double>(total_rows) * pairs_among(static_cast<double>(predictor.width()));
    if (must_be_local || predictor.size() > kMostWeightsForRoot || level_work <= kMostWorkOverRows * row_work)
      arrange_by_levels(schema, data, counts, level_work);
  }
  if (effects == 0) arrange_in_runs(data);
  window_rows_ = std::max(kBatchRows, source_->stream.window_rows / threads_);
  if (data.may_take && !source_->is_streamed()) keep_batches(schema);
  find_neighbours();
}

/// Each chunk's sums are added to the exact ones in full. So there are as many chunks as keep that below the work
/// itself, and if the shard's own `blocks` do, the rows need not move.
Index ChunkedRows::count_chunks(double level_work, Index blocks) const {
  // Long work gets some chunks in any case, so that ranks can share it.
  constexpr double kLongWork = 4e6;
  constexpr double kChunksForLongWork = 16;
  constexpr double kMostChunks = 4096;
  constexpr double kFewestRows = 128;
  const auto rows = static_cast<double>(total_rows);
  const double work = level_work + rows * pairs_among(static_cast<double>(predictor.width()));
  const double sums = std::min(pairs_among(static_cast<double>(shared)), work) + 1;
  if (blocks > 0 && work > 16 * sums * static_cast<double>(blocks)) return blocks;
  const double wanted =
      std::min(std::clamp(work / (4 * sums), std::clamp(work / kLongWork, 2.0, kChunksForLongWork), kMostChunks),
               std::max(rows / kFewestRows, 1.0));
  return static_cast<Index>(std::bit_floor(static_cast<std::size_t>(wanted)));
}

void ChunkedRows::arrange_by_levels(const Schema& schema, const ProfileData& data, const std::vector<Index>& counts,
                                    double level_work) {
  const PlacedTerm& last = predictor.terms().back();
  effects = last.prior.block;
  shared = last.weights.first;
  const Index chunks = count_chunks(level_work, 0);
  for (Index level = 0, before = 0; level < std::ssize(counts); before += counts[level++]) {
    while (std::ssize(chunk_starts_) < chunks && before * chunks >= std::ssize(chunk_starts_) * total_rows)
      chunk_starts_.push_back(level);
  }
  chunk_starts_.resize(chunks + 1, std::ssize(counts));
  chunks_ = Shard::of_rank({chunks, 1}, cluster.rank(), cluster.size());
  first_level = chunk_starts_[chunks_.first_block];
  for (Index level = first_level; level < chunk_starts_[chunks_.end_block]; ++level)
    first_rows.push_back(first_rows.back() + counts[level]);

  RowKeys keys{[&](const Rows& rows) { return levels_of_rows(last, entries(theta_), rows); }, {}, first_rows};
  for (int rank = 0; rank <= cluster.size(); ++rank)
    keys.rank_starts.push_back(chunk_starts_[chunks_.blocks.first_block(rank, cluster.size())]);
  own_ = grouped(cluster, data.may_take ? std::move(data.shard) : Shard(data.shard), schema.width(), keys, data.near);
}

void ChunkedRows::arrange_in_runs(const ProfileData& data) {
  const Blocks blocks = data.shard.blocks;
  const Index wanted = count_chunks(0, blocks.count());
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
  predictor.design(rows, theta, {.dense = dense, .zeros_from = shared}, out);
  require_weights_for(out.unseen);
}

void ChunkedRows::keep_batches(const Schema& schema) {
  const Index for_each_row = 8 * (dense + schema.width()) + 16 * (predictor.width() - dense);
  cluster.memory_of_rank().require(static_cast<double>(first_rows.back() * for_each_row),
                                   "this rank's rows of the model matrix",
                                   "Use more machines, or stream converted data with --memory.");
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
  for (const Index c : schema.features()) own_.held.dense[c] = std::vector<double>();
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
  for (const Index chunk : chunks_.own_blocks()) {
    each_batch(chunk_starts_[chunk] - first_level, chunk_starts_[chunk + 1] - first_level, entries(theta_),
               [&](const Rows& rows, const Batch& batch, Index first_row) {
                 heed_stop();
                 for (Index i = 0; i < rows.count(); ++i) visit(first_row + i, batch.design.weights_of(i, effects));
               });
  }
}

void ChunkedRows::find_neighbours() {
  if (effects == 0) return first_neighbours_.resize(first_rows.size());
  std::vector<Index> last_level(shared, -1);
  Index level = 0;
  const auto end_levels_before = [&](Index row) {
    for (; level < own_levels() && first_rows[level + 1] <= row; ++level) {
      for (std::int32_t d = 0; d < dense; ++d) neighbours_.push_back(d);
      std::sort(neighbours_.begin() + first_neighbours_.back(), neighbours_.end());
      first_neighbours_.push_back(std::ssize(neighbours_));
    }
  };
  each_row([&](Index row, std::span<const std::int32_t> weights) {
    end_levels_before(row);
    for (const std::int32_t weight : weights) {
      if (std::exchange(last_level[weight], level) != level) neighbours_.push_back(weight);
    }
  });
  end_levels_before(first_rows.back());
}

void ChunkedRows::search(Index first_row, Batch& batch) const {
  batch.places.clear();
  batch.known.clear();
  if (batch.design.weights.empty()) return;
  batch.places.reserve(effects > 0 ? batch.design.weights.size() - effects * batch.design.rows() : 0);
  Index level = std::ranges::upper_bound(first_rows, first_row) - first_rows.begin() - 1;
  for (Index i = 0; i < batch.design.rows(); ++i) {
    const auto weights = batch.design.weights_of(i, effects);
    slots_->search(weights, batch.known);
    if (effects == 0) continue;
    while (first_rows[level + 1] <= first_row + i) ++level;
    const auto neighbours = neighbours_of(level);
    for (auto next = neighbours.begin(); const std::int32_t weight : weights) {
      if (*next != weight) next = std::lower_bound(next, neighbours.end(), weight);
      batch.places.push_back(static_cast<std::int32_t>(next++ - neighbours.begin()));
    }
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
    };
  };
  const Totals totals = sum_over(cluster, chunks_, chunks_.own_blocks(), threads_, {size, make_task});
  stop_wanted = stop_wanted || totals.stop_wanted;
  return as_vector(totals.values);
}

}  // namespace lgm
