#include "data/shuffle.hpp"

#include <fmt/format.h>

#include <fstream>
#include <numeric>
#include <system_error>

#include "core/atomic_file.hpp"
#include "data/exchange.hpp"

namespace lgm {
namespace {

/// Columns of doubles on disk. The file loses its name at once, so it is gone however the job ends.
class Scratch {
 public:
  Scratch(const OutputPath& near, Index rows) : near_(near.name()), rows_(rows) {
    file_.rdbuf()->pubsetbuf(nullptr, 0);
    file_.open(Replacement(near).temporary(), std::ios::in | std::ios::out | std::ios::trunc | std::ios::binary);
    check();
  }

  void write(Index column, Index first, ConstSpan values) {
    file_.seekp(offset(column, first))
        .write(reinterpret_cast<const char*>(values.data()), static_cast<Index>(values.size_bytes()));
    check();
  }

  std::vector<double> read(Index column, Index first, Index count) {
    std::vector<double> values(count);
    file_.seekg(offset(column, first)).read(reinterpret_cast<char*>(values.data()), count * kBytes);
    check();
    return values;
  }

 private:
  static constexpr Index kBytes = sizeof(double);
  [[nodiscard]] Index offset(Index column, Index row) const { return (column * rows_ + row) * kBytes; }
  void check() const {
    if (file_) return;
    throw std::runtime_error(
        fmt::format("cannot keep the reordered rows beside {}: {}.", near_, std::generic_category().message(errno)));
  }

  std::string near_;
  Index rows_;
  std::fstream file_;
};

std::vector<Index> destinations(const Random& random, Index first, Index count, Index rows) {
  std::vector<Index> positions(count);
  for (Index i = 0; i < count; ++i) positions[i] = random.permuted(first + i, rows);
  return positions;
}

/// A bucket sort on disk. Rows are appended to the region that holds their place, which goes into one more column.
/// A region is small enough to be put in order in memory, a column at a time.
class Buckets {
 public:
  Buckets(Scratch& scratch, Index rows, Index width, Index region_rows)
      : scratch_(scratch), rows_(rows), width_(width), region_rows_(region_rows), filled_(rows / region_rows + 1) {}

  void add(Columns columns, const std::vector<Index>& places) {
    std::vector<Index> order(places.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](Index i) { return places[i]; });
    columns.dense.emplace_back(places.begin(), places.end());
    columns.rearrange(order);
    for (Index first = 0, end = 0; first < columns.rows; first = end) {
      const Index region = places[order[first]] / region_rows_;
      while (end < columns.rows && places[order[end]] / region_rows_ == region) ++end;
      for (Index c = 0; c <= width_; ++c) {
        scratch_.write(c, region * region_rows_ + filled_[region],
                       std::span(columns.dense[c]).subspan(first, end - first));
      }
      filled_[region] += end - first;
    }
  }

  void put_in_order() {
    for (Index first = 0; first < rows_; first += region_rows_) {
      const Index count = std::min(region_rows_, rows_ - first);
      heed_stop();
      const std::vector<double> places = scratch_.read(width_, first, count);
      std::vector<double> ordered(count);
      for (Index c = 0; c < width_; ++c) {
        const std::vector<double> values = scratch_.read(c, first, count);
        for (Index i = 0; i < count; ++i) ordered[static_cast<Index>(places[i]) - first] = values[i];
        scratch_.write(c, first, ordered);
      }
    }
  }

 private:
  Scratch& scratch_;
  Index rows_;
  Index width_;
  Index region_rows_;
  std::vector<Index> filled_;
};

/// `origin` is the number by which the file's first row is asked for.
std::function<Columns(Index, Index)> reader_of(const std::shared_ptr<Scratch>& scratch, Index width, Index origin) {
  return [=](Index first, Index count) {
    Columns columns{count};
    for (Index c = 0; c < width; ++c) columns.dense.push_back(scratch->read(c, first - origin, count));
    return columns;
  };
}

void shuffle_on_disk(Cluster& cluster, Shard& shard, Index width, const Random& random, const OutputPath& near) {
  const Index own_first = shard.first_row();
  const Index own_rows = shard.local_rows();
  const Index step = shard.stream.window_rows;
  std::shared_ptr<Scratch> scratch;
  cluster.together([&] { scratch = std::make_shared<Scratch>(near, own_rows); });
  Buckets buckets(*scratch, own_rows, width, step * width);
  const Index most_rows = (shard.blocks.count() / cluster.size() + 1) * shard.blocks.block_rows;
  for (Index done = 0; done < most_rows; done += step) {
    heed_stop();
    const Index count = std::clamp<Index>(own_rows - done, 0, step);
    Columns columns;
    cluster.together([&] { columns = shard.stream.fetch(own_first + std::min(done, own_rows), count); });
    columns.sparse = {};
    std::vector<Index> places = destinations(random, own_first + done, count, shard.blocks.rows);
    send_to_owners(cluster, shard.blocks, columns, places);
    for (Index& place : places) place -= own_first;
    cluster.together([&] { buckets.add(std::move(columns), places); });
  }
  cluster.together([&] { buckets.put_in_order(); });
  shard.stream.fetch = reader_of(scratch, width, own_first);
}

/// Sends rows to the ranks that own their keys, and returns the place of each row that arrives. They arrive in the
/// order of their senders. `next` has the next free place for each of this rank's keys.
std::vector<Index> send_by_key(Cluster& cluster, const RowKeys& keys, Columns& columns, std::vector<Index>& next) {
  std::vector<Index> found;
  cluster.together([&] { found = keys.of(Rows(columns)); });
  columns.sparse = {};
  const auto owner = [&](Index key) {
    return std::ranges::upper_bound(keys.rank_starts, key) - keys.rank_starts.begin() - 1;
  };
  send_to_ranks(cluster, owner, columns, found);
  for (Index& key : found) key = next[key - keys.rank_starts[cluster.rank()]]++;
  return found;
}

}  // namespace

Shard shuffled(Cluster& cluster, Shard shard, Index width, const Random& random, const OutputPath& near) {
  if (shard.is_streamed()) {
    shuffle_on_disk(cluster, shard, width, random, near);
    return shard;
  }
  std::vector<Index> places = destinations(random, shard.first_row(), shard.local_rows(), shard.blocks.rows);
  return distribute(cluster, shard.blocks, std::move(shard.held), std::move(places));
}

Shard grouped(Cluster& cluster, Shard shard, Index width, const RowKeys& keys, const OutputPath& near) {
  const Index own_rows = keys.first_rows.back();
  Shard out = Shard::of_rank({own_rows, shard.blocks.block_rows}, 0, 1);
  std::vector<Index> next = keys.first_rows;
  if (!shard.is_streamed()) {
    const std::vector<Index> places = send_by_key(cluster, keys, shard.held, next);
    std::vector<Index> sources(own_rows);
    for (Index i = 0; i < own_rows; ++i) sources[places[i]] = i;
    (out.held = std::move(shard.held)).rearrange(sources);
    return out;
  }

  // In each round the ranks read consecutive windows, so the rows arrive in their global order.
  const Index step = shard.stream.window_rows;
  std::shared_ptr<Scratch> scratch;
  cluster.together([&] { scratch = std::make_shared<Scratch>(near, own_rows); });
  Buckets buckets(*scratch, own_rows, width, step * width);
  for (Index done = 0; done < shard.blocks.rows; done += step * cluster.size()) {
    heed_stop();
    const Index first = std::min(done + step * cluster.rank(), shard.blocks.rows);
    Columns columns;
    cluster.together([&] { columns = shard.stream.fetch(first, std::min(step, shard.blocks.rows - first)); });
    const std::vector<Index> places = send_by_key(cluster, keys, columns, next);
    cluster.together([&] { buckets.add(std::move(columns), places); });
  }
  cluster.together([&] { buckets.put_in_order(); });
  out.stream = {reader_of(scratch, width, 0), step};
  return out;
}

}  // namespace lgm
