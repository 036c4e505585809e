#include "data/shard.hpp"

#include <bit>
#include <numeric>

#include "core/bytes.hpp"

namespace lgm {

Blocks Blocks::for_rows(Index rows) {
  constexpr Index kFewest = 16;
  constexpr Index kMost = 512;
  const auto twentieth = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(rows / 20)));
  return {rows, std::max(std::clamp(twentieth, kFewest, kMost), rows / ExactSum::kMostTerms + 1)};
}

Shard distribute(Cluster& cluster, std::vector<Vector> columns, const std::vector<Index>& positions, Blocks blocks) {
  const auto owner = [&](Index position) { return blocks.owner(position / blocks.block_rows, cluster.size()); };
  std::vector<int> counts(cluster.size());
  for (const Index position : positions) ++counts[owner(position)];
  std::vector<int> next(counts.size());
  std::exclusive_scan(counts.begin(), counts.end(), next.begin(), 0);
  std::vector<int> slots(positions.size());
  std::vector<double> outgoing(positions.size());
  for (std::size_t i = 0; i < positions.size(); ++i) {
    slots[i] = next[owner(positions[i])]++;
    outgoing[slots[i]] = static_cast<double>(positions[i]);
  }
  const Cluster::Traffic traffic = cluster.plan_exchange(counts);
  const std::vector<double> arrivals = cluster.exchange(traffic, outgoing);

  Shard shard{blocks, blocks.first_block(cluster.rank(), cluster.size()),
              blocks.first_block(cluster.rank() + 1, cluster.size()), std::move(columns)};
  const Index first_row = shard.first_row();
  for (Vector& column : shard.columns) {
    for (Index i = 0; i < std::ssize(slots); ++i) outgoing[slots[i]] = column[i];
    const std::vector<double> incoming = cluster.exchange(traffic, outgoing);
    column.resize(shard.local_rows());
    for (std::size_t i = 0; i < incoming.size(); ++i) column[static_cast<Index>(arrivals[i]) - first_row] = incoming[i];
  }
  return shard;
}

Shard shuffled(Cluster& cluster, Shard shard, const Random& random) {
  std::vector<Index> positions(shard.local_rows());
  for (Index i = 0; i < shard.local_rows(); ++i) {
    positions[i] = random.permuted(shard.first_row() + i, shard.blocks.rows);
  }
  return distribute(cluster, std::move(shard.columns), positions, shard.blocks);
}

std::vector<Vector> collect_rows(Cluster& cluster, const Shard& shard, const std::vector<Index>& wanted) {
  std::string mine;
  for (Index k = 0; k < std::ssize(wanted); ++k) {
    if (!shard.owns(wanted[k] / shard.blocks.block_rows)) continue;
    put(mine, k);
    for (const Vector& column : shard.columns) put(mine, column[wanted[k] - shard.first_row()]);
  }
  std::vector<Vector> columns(shard.columns.size(), Vector(cluster.is_root() ? std::ssize(wanted) : 0));
  cluster.stream_to_root(mine, [&](std::string_view bytes) {
    while (!bytes.empty()) {
      const auto k = take<Index>(bytes);
      for (Vector& column : columns) column[k] = take<double>(bytes);
    }
  });
  return columns;
}

std::uint64_t fingerprint(Cluster& cluster, const Shard& shard) {
  std::uint64_t total = 0;
  for (std::size_t c = 0; c < shard.columns.size(); ++c) {
    const Random hash(c, Purpose::fingerprint);
    for (Index i = 0; i < shard.local_rows(); ++i) {
      total += hash.bits(shard.first_row() + i, std::bit_cast<std::uint64_t>(shard.columns[c][i]));
    }
  }
  cluster.sum(std::span(&total, 1));
  return total;
}

}  // namespace lgm
