#include "data/split.hpp"

#include <algorithm>
#include <numeric>

#include "data/exchange.hpp"

namespace lgm {

Split Split::others() const {
  Split rest = *this;
  rest.is_complement_ = !is_complement_;
  return rest;
}

Split Split::of_copies(Index counts) const {
  Split copies = *this;
  if (!listed_ && !has_all()) copies.counts_ = counts;
  return copies;
}

Index Split::turn_of(Index row) const {
  const auto start = static_cast<Index>(random_.bits(row / parts_) % parts_);
  return (part_ + parts_ - (row + start) % parts_) % parts_;
}

bool Split::has(Index row) const {
  if (listed_) return std::ranges::binary_search(*listed_, row);
  return counts_ || (turn_of(row) == 0) != is_complement_;
}

Index Split::count_before(Index row) const {
  if (listed_) return std::ranges::lower_bound(*listed_, row) - listed_->begin();
  Index count = row / parts_ * in_each_deal();
  for (Index earlier = row - row % parts_; earlier < row; ++earlier) count += has(earlier) ? 1 : 0;
  return count;
}

Columns Split::pick(const Columns& columns, Index first, Index skipped, Index count) const {
  std::vector<Index> sources;
  for (Index i = 0; i < columns.rows && std::ssize(sources) < count; ++i) {
    if (has(first + i) && skipped-- <= 0) sources.push_back(i);
  }
  Columns picked = columns.picked(sources);
  for (Index i = 0; counts_ && i < picked.rows; ++i) {
    double& copies = picked.dense[*counts_][i];
    const double dealt =
        std::ceil((copies - static_cast<double>(turn_of(first + sources[i]))) / static_cast<double>(parts_));
    copies = is_complement_ ? copies - dealt : dealt + 0.0;
  }
  return picked;
}

Shard Split::of(Cluster& cluster, const Shard& shard) const {
  if (has_all()) return shard;
  const Blocks blocks = Blocks::for_rows(count_before(shard.blocks.rows));
  if (!shard.is_streamed()) {
    Columns columns;
    cluster.together([&] { columns = pick(shard.held, shard.first_row(), 0, shard.held.rows); });
    std::vector<Index> positions(columns.rows);
    std::iota(positions.begin(), positions.end(), count_before(shard.first_row()));
    return distribute(cluster, blocks, std::move(columns), std::move(positions));
  }
  Shard part = Shard::of_rank(blocks, cluster.rank(), cluster.size());
  part.stream.window_rows =
      std::max(blocks.block_rows, listed_ ? shard.stream.window_rows * blocks.rows / shard.blocks.rows
                                          : shard.stream.window_rows * in_each_deal() / parts_);
  part.stream.fetch = [split = *this, fetch = shard.stream.fetch, rows = shard.blocks.rows](Index first, Index count) {
    if (split.listed_) {
      const Index from = count > 0 ? (*split.listed_)[first] : 0;
      return split.pick(fetch(from, count > 0 ? (*split.listed_)[first + count - 1] + 1 - from : 0), from, 0, count);
    }
    const Index each = split.in_each_deal();
    const Index from = first / each * split.parts_;
    const Index end = std::min(rows, (first + count + each - 1) / each * split.parts_);
    return split.pick(fetch(std::min(from, end), std::max<Index>(end - from, 0)), from, first % each, count);
  };
  return part;
}

}  // namespace lgm
