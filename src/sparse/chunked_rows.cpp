#include "sparse/chunked_rows.hpp"

#include <bit>

namespace lgm {
namespace {

constexpr Index kRowsAtATime = 512;

double pairs_among(double count) { return count * (count + 1) / 2; }

/// The level of each row under the last term, or nothing if that is not a grouping factor worth keeping on the ranks.
std::optional<std::vector<double>> levels_of_rows(const AdditivePredictor& predictor, ConstSpan theta,
                                                  const Columns& columns, bool must_be_local) {
  constexpr Index kFewestLocalLevels = 50;
  const PlacedTerm& last = predictor.terms().back();
  if (last->copies() < (must_be_local ? 2 : kFewestLocalLevels)) return std::nullopt;
  std::vector<double> levels;
  levels.reserve(columns.rows);
  for (Index first = 0; first < columns.rows; first += kRowsAtATime) {
    const Rows rows(columns, first, std::min(kRowsAtATime, columns.rows - first));
    RowEntries found(rows.count(), last.slots.size);
    last->fill(rows, last.theta.of(theta), found.of({0, last.slots.size}));
    require_weights_for(found);
    for (const Index weight : found.weights.col(0))
      levels.push_back(static_cast<double>(weight / last.slots.size));  // NOLINT(bugprone-integer-division)
  }
  return levels;
}

/// An upper bound on the pairs of shared weights that eliminating the levels touches.
double work_of_elimination(const AdditivePredictor& predictor, const std::vector<Index>& counts) {
  double work = 0;
  for (const Index count : counts) {
    Index neighbours = 0;
    for (const PlacedTerm& term : std::span(predictor.terms()).first(predictor.terms().size() - 1))
      neighbours += std::min(term.weights.size, count * term.slots.size);
    work += pairs_among(static_cast<double>(neighbours));
  }
  return work;
}

/// For each row, its place in the order of the keys, as `Columns::rearrange` takes it. Equal keys keep their order.
template <class Key>
std::vector<Index> counting_sort(Index rows, std::vector<Index>& starts, Key key) {
  for (Index i = 0; i < rows; ++i) ++starts[key(i) + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<Index> next = starts;
  std::vector<Index> sources(rows);
  for (Index i = 0; i < rows; ++i) sources[next[key(i)]++] = i;
  return sources;
}

}  // namespace

ChunkedRows::ChunkedRows(Cluster& ranks, const AdditivePredictor& predictor, ConstSpan theta, Shard shard, int threads,
                         bool must_be_local)
    : cluster(ranks),
      total_rows(shard.blocks.rows),
      shared(predictor.size()),
      observed(std::move(shard.held)),
      threads_(threads) {
  // Few levels with many neighbours each are faster in the root's dense kernels than in scattered sums.
  constexpr Index kMostWeightsForRoot = 10'000;
  constexpr double kMostWorkOverRows = 20;
  const Ledger::Entry entry(cluster.ledger(), Activity::compute);
  const PlacedTerm& last = predictor.terms().back();
  std::optional<std::vector<double>> levels = levels_of_rows(predictor, theta, observed, must_be_local);
  std::vector<Index> counts;
  double level_work = 0;
  if (levels) {
    counts.resize(last->copies());
    for (const double level : *levels) ++counts[static_cast<Index>(level)];
    cluster.sum(counts);
    level_work = work_of_elimination(predictor, counts);
    const double row_work = static_cast<double>(total_rows) * pairs_among(static_cast<double>(predictor.width()));
    if (!must_be_local && predictor.size() <= kMostWeightsForRoot && level_work > kMostWorkOverRows * row_work)
      levels.reset();
  }
  if (levels) {
    effects = last.slots.size;
    shared = last.weights.first;
  } else {
    level_work = 0;
    counts.resize(shard.blocks.count());
    for (Index block = 0; block < shard.blocks.count(); ++block) counts[block] = shard.blocks.rows_in(block);
    levels.emplace(observed.rows);
    for (Index i = 0; i < observed.rows; ++i)
      (*levels)[i] =
          static_cast<double>((shard.first_row() + i) / shard.blocks.block_rows);  // NOLINT(bugprone-integer-division)
  }
  cut_chunks(predictor, counts, level_work);
  gather_levels(observed, std::move(*levels));
  read_entries(predictor, theta);
  find_neighbours();
}

/// Each chunk's sums are added to the exact ones in full. So there are as many chunks as keep that below the work
/// itself.
void ChunkedRows::cut_chunks(const AdditivePredictor& predictor, const std::vector<Index>& counts, double level_work) {
  // Long work gets some chunks in any case, so that ranks can share it.
  constexpr double kLongWork = 4e6;
  constexpr double kChunksForLongWork = 16;
  constexpr double kMostChunks = 4096;
  constexpr double kFewestRows = 128;
  const auto rows = static_cast<double>(total_rows);
  const double work = level_work + rows * pairs_among(static_cast<double>(predictor.width()));
  const double sums = std::min(pairs_among(static_cast<double>(shared)), work) + 1;
  const double wanted =
      std::min(std::clamp(work / (4 * sums), std::clamp(work / kLongWork, 2.0, kChunksForLongWork), kMostChunks),
               std::max(rows / kFewestRows, 1.0));
  const auto chunks = static_cast<Index>(std::bit_floor(static_cast<std::size_t>(wanted)));
  for (Index level = 0, before = 0; level < std::ssize(counts); before += counts[level++]) {
    while (std::ssize(chunk_starts_) < chunks && before * chunks >= std::ssize(chunk_starts_) * total_rows)
      chunk_starts_.push_back(level);
  }
  chunk_starts_.resize(chunks + 1, std::ssize(counts));
  chunks_ = Shard::of_rank({chunks, 1}, cluster.rank(), cluster.size());
  first_level = chunk_starts_[chunks_.first_block];
}

/// The ranks hold the rows in their global order, and an exchange keeps that, so a level's rows end in that order too.
void ChunkedRows::gather_levels(Columns& columns, std::vector<double> levels) {
  columns.sparse = {};
  columns.dense.push_back(std::move(levels));
  const auto level_of = [&](Index i) { return static_cast<Index>(columns.dense.back()[i]); };
  if (cluster.size() > 1) {
    std::vector<Index> ends(cluster.size());
    for (int rank = 0; rank < cluster.size(); ++rank)
      ends[rank] = chunk_starts_[chunks_.blocks.first_block(rank + 1, cluster.size())];
    std::vector<Index> starts(cluster.size() + 1);
    columns.rearrange(counting_sort(
        columns.rows, starts, [&](Index i) { return std::ranges::upper_bound(ends, level_of(i)) - ends.begin(); }));
    std::adjacent_difference(starts.begin(), starts.end(), starts.begin());
    const Traffic traffic = cluster.plan_exchange({starts.begin() + 1, starts.end()});
    for (std::vector<double>& column : columns.dense) column = cluster.exchange(traffic, column);
    columns.rows = std::ssize(columns.dense.back());
  }
  first_rows.assign(chunk_starts_[chunks_.end_block] - first_level + 1, 0);
  const std::vector<Index> sources =
      counting_sort(columns.rows, first_rows, [&](Index i) { return level_of(i) - first_level; });
  columns.dense.pop_back();
  columns.rearrange(sources);
}

void ChunkedRows::read_entries(const AdditivePredictor& predictor, ConstSpan theta) {
  const Index slots = predictor.width() - effects;
  cluster.memory_of_rank().require(
      static_cast<double>(observed.rows * (16 * slots + 8 * effects + 8 * std::ssize(observed.dense))),
      "this rank's rows of the model matrix", "Use more machines.");
  first_entries.reserve(observed.rows + 1);
  weights.reserve(observed.rows * slots);
  values.reserve(observed.rows * slots);
  level_values.reserve(observed.rows * effects);
  for (Index first = 0; first < observed.rows; first += kRowsAtATime) {
    heed_stop();
    const RowEntries found =
        predictor.entries(Rows(observed, first, std::min(kRowsAtATime, observed.rows - first)), theta);
    require_weights_for(found);
    for (Index i = 0; i < found.values.rows(); ++i) {
      for (Index slot = 0; slot < slots; ++slot) {
        if (found.values(i, slot) == 0) continue;
        weights.push_back(found.weights(i, slot));
        values.push_back(found.values(i, slot));
        for (Index k = std::ssize(weights) - 1; k > first_entries.back() && weights[k] < weights[k - 1]; --k) {
          std::swap(weights[k], weights[k - 1]);
          std::swap(values[k], values[k - 1]);
        }
      }
      first_entries.push_back(std::ssize(weights));
      for (Index j = 0; j < effects; ++j) level_values.push_back(found.values(i, slots + j));
    }
  }
}

void ChunkedRows::find_neighbours() {
  if (effects == 0) return first_neighbours.resize(first_rows.size());
  places.resize(weights.size());
  std::vector<Index> last_level(shared, -1);
  std::vector<std::int32_t> place_of(shared);
  for (Index level = 0; level < own_levels(); ++level) {
    heed_stop();
    const Index first = first_entries[first_rows[level]];
    const Index end = first_entries[first_rows[level + 1]];
    for (Index k = first; k < end; ++k) {
      if (std::exchange(last_level[weights[k]], level) != level) neighbours.push_back(weights[k]);
    }
    std::sort(neighbours.begin() + first_neighbours.back(), neighbours.end());
    first_neighbours.push_back(std::ssize(neighbours));
    for (std::int32_t place = 0; const std::int32_t weight : neighbours_of(level)) place_of[weight] = place++;
    for (Index k = first; k < end; ++k) places[k] = place_of[weights[k]];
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
