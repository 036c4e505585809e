#include "data/exchange.hpp"

#include <bit>
#include <map>
#include <numeric>

#include "core/bytes.hpp"
#include "core/random.hpp"
#include "core/simd.hpp"

namespace lgm {
namespace {

/// Sends the rows' index:value pairs to their owners. The rows must already be grouped by destination rank.
void exchange_sparse(Cluster& cluster, const Traffic& of_rows, Index rows, SparseRows& sparse) {
  double any = sparse.ends.empty() ? 0 : 1;
  cluster.maximum(std::span(&any, 1));
  if (any == 0) return;
  std::vector<Index> entries;
  Index row = 0;
  for (const Index count : of_rows.sent) {
    entries.push_back(sparse.start(row + count) - sparse.start(row));
    row += count;
  }
  sparse.ends.resize(rows);
  std::adjacent_difference(sparse.ends.begin(), sparse.ends.end(), sparse.ends.begin());
  sparse.ends = cluster.exchange(of_rows, sparse.ends);
  std::partial_sum(sparse.ends.begin(), sparse.ends.end(), sparse.ends.begin());
  const Traffic of_entries = cluster.plan_exchange(entries);
  sparse.indices = cluster.exchange(of_entries, sparse.indices);
  sparse.values = cluster.exchange(of_entries, sparse.values);
}

/// The rows must already be grouped by destination rank.
void exchange_rows(Cluster& cluster, const Traffic& traffic, Columns& columns) {
  for (std::vector<double>& column : columns.dense) column = cluster.exchange(traffic, column);
  exchange_sparse(cluster, traffic, columns.rows, columns.sparse);
  columns.rows = std::reduce(traffic.received.begin(), traffic.received.end());
}

}  // namespace

void send_to_owners(Cluster& cluster, const Blocks& blocks, Columns& columns, std::vector<Index>& positions) {
  send_to_ranks(
      cluster, [&](Index position) { return blocks.owner(position / blocks.block_rows, cluster.size()); }, columns,
      positions);
}

void send_to_ranks(Cluster& cluster, const std::function<Index(Index)>& owner, Columns& columns,
                   std::vector<Index>& positions) {
  if (cluster.size() == 1) return;
  std::vector<Index> counts(cluster.size());
  for (const Index position : positions) ++counts[owner(position)];
  if (!std::ranges::is_sorted(positions)) {
    std::vector<Index> next(counts.size());
    std::exclusive_scan(counts.begin(), counts.end(), next.begin(), Index{0});
    std::vector<Index> sources(positions.size());
    for (Index i = 0; i < columns.rows; ++i) sources[next[owner(positions[i])]++] = i;
    columns.rearrange(sources);
    for (Index& source : sources) source = positions[source];
    positions = std::move(sources);
  }
  const Traffic traffic = cluster.plan_exchange(counts);
  positions = cluster.exchange(traffic, positions);
  exchange_rows(cluster, traffic, columns);
}

Shard distribute(Cluster& cluster, const Blocks& blocks, Columns columns, std::vector<Index> positions) {
  send_to_owners(cluster, blocks, columns, positions);
  Shard shard = Shard::of_rank(blocks, cluster.rank(), cluster.size());
  std::vector<Index> sources(positions.size());
  for (Index i = 0, first = shard.first_row(); i < columns.rows; ++i) sources[positions[i] - first] = i;
  columns.rearrange(sources);
  shard.held = std::move(columns);
  return shard;
}

Shard distribute_runs(Cluster& cluster, const Blocks& blocks, Columns columns, const std::vector<RowRun>& runs) {
  std::vector<RowRun> pieces;
  std::vector<Index> piece_counts(cluster.size());
  std::vector<Index> row_counts(cluster.size());
  for (RowRun rest : runs) {
    while (rest.count > 0) {
      const int owner = blocks.owner(rest.first / blocks.block_rows, cluster.size());
      const Index count =
          std::min(rest.count, blocks.first_row(blocks.first_block(owner + 1, cluster.size())) - rest.first);
      pieces.push_back({rest.first, count});
      ++piece_counts[owner];
      row_counts[owner] += count;
      rest = {rest.first + count, rest.count - count};
    }
  }
  if (cluster.size() > 1) {
    pieces = cluster.exchange(cluster.plan_exchange(piece_counts), pieces);
    exchange_rows(cluster, cluster.plan_exchange(row_counts), columns);
  }
  Shard shard = Shard::of_rank(blocks, cluster.rank(), cluster.size());
  // The ranks take turns at the segments of a compressed file.
  if (!std::ranges::is_sorted(pieces, {}, &RowRun::first)) {
    std::vector<Index> sources(columns.rows);
    for (Index next = 0; const auto& [first, count] : pieces) {
      const auto start = sources.begin() + (first - shard.first_row());
      std::iota(start, start + count, std::exchange(next, next + count));
    }
    columns.rearrange(sources);
  }
  shard.held = std::move(columns);
  return shard;
}

Shard with_blocks(Cluster& cluster, Shard shard, Index block_rows) {
  const Blocks blocks{shard.blocks.rows, block_rows};
  if (shard.is_streamed()) {
    Shard result = Shard::of_rank(blocks, cluster.rank(), cluster.size());
    result.stream = std::move(shard.stream);
    return result;
  }
  const RowRun own{shard.first_row(), shard.local_rows()};
  return distribute_runs(cluster, blocks, std::move(shard.held), {own});
}

Columns collect_rows(Cluster& cluster, const Shard& shard, Index width, const std::vector<Index>& wanted) {
  std::map<Index, std::vector<Index>> by_block;
  for (Index k = 0; k < std::ssize(wanted); ++k) by_block[wanted[k] / shard.blocks.block_rows].push_back(k);
  std::vector<Index> own;
  for (const auto& [block, entries] : by_block) {
    if (shard.owns(block)) own.push_back(block);
  }
  std::string mine;
  cluster.together([&] {
    shard.each_window(own, [&](const Shard& window, std::span<const Index> blocks) {
      for (const Index block : blocks) {
        for (const Index k : by_block[block]) {
          put(mine, k);
          for (const std::vector<double>& column : window.held.dense) put(mine, column[wanted[k] - window.first_row()]);
        }
      }
    });
  });
  Columns columns{cluster.is_root() ? std::ssize(wanted) : 0};
  columns.dense.assign(width, std::vector<double>(columns.rows));
  cluster.stream_to_root(mine, [&](std::string_view bytes) {
    while (!bytes.empty()) {
      const auto k = take<Index>(bytes);
      for (std::vector<double>& column : columns.dense) column[k] = take<double>(bytes);
    }
  });
  return columns;
}

Columns sample_rows(Cluster& cluster, const Shard& shard, Index width, Index count) {
  std::vector<Index> wanted(std::min(count, shard.blocks.rows));
  for (Index k = 0; k < std::ssize(wanted); ++k) wanted[k] = Random(0, Purpose::sample).permuted(k, shard.blocks.rows);
  return collect_rows(cluster, shard, width, wanted);
}

std::uint64_t fingerprint(Cluster& cluster, const Shard& shard, Index width) {
  std::uint64_t total = 0;
  const auto hash = [](Index row, Index column, double value) {
    const std::uint64_t place =
        static_cast<std::uint64_t>(row) * 0x9E3779B97F4A7C15 + static_cast<std::uint64_t>(column);
    return split_mix(split_mix(place) ^ std::bit_cast<std::uint64_t>(value + 0.0));
  };
  cluster.together([&] {
    shard.each_block([&](const Rows& rows, Index first) {
      std::uint64_t sum = 0;
      for (Index c = 0; c < width; ++c) {
        simd::dispatch([&sum, hash, first, c, count = rows.count(), values = rows.column(c)] {
          std::uint64_t of_column = 0;
          for (Index i = 0; i < count; ++i) of_column += hash(first + i, c, values[i]);
          sum += of_column;
        });
      }
      for (Index i = 0; i < rows.count(); ++i) {
        for (Index k = rows.sparse_start(i); k < rows.sparse_start(i + 1); ++k) {
          sum += hash(first + i, width + 1 + rows.sparse().indices[k], rows.sparse().values[k]);
        }
      }
      total += sum;
    });
  });
  cluster.sum(std::span(&total, 1));
  return total;
}

}  // namespace lgm
