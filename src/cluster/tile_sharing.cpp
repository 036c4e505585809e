#include "cluster/tile_sharing.hpp"

#include <mutex>

#include "cluster/rank_group.hpp"
#include "core/bytes.hpp"
#include "core/threads.hpp"

namespace lgm {
namespace {

/// Collective. Computes this rank's tiles, and returns whether every rank has finished its own.
bool compute_own_tiles(Cluster& cluster, const TileJob& job, const PlaceTile& place) {
  std::vector<Index> firsts;
  // The ranks count backwards, so that the root is served last. It must also receive the tiles.
  const RankGroup all{0, cluster.size()};
  for (Index first = 0; first < job.size; first += job.width()) {
    if (all.owner_of_tile(first / job.width()) == all.size - 1 - cluster.rank()) firsts.push_back(first);
  }
  std::atomic<bool> is_given_up = false;
  const InterruptibleScope* scope = InterruptibleScope::current();
  parallel_for(SharedThreads::count(), std::ssize(firsts), [&](int /*thread*/) -> ItemTask {
    return [&](Index item) {
      if (InterruptibleScope::is_overdue(scope)) is_given_up = true;
      const Index first = firsts[item];
      if (!is_given_up) place(first, job.kernel(job, first, std::min(job.width(), job.size - first)));
    };
  });
  std::array<Index, 2> counts{is_given_up ? 1 : 0, cluster.stop().is_asked() ? 1 : 0};
  cluster.sum(counts);
  const auto [unfinished, stops] = counts;
  if (unfinished > 0 && stops > 0) cluster.stop().ask(Stop::kSoon);
  return unfinished == 0;
}

}  // namespace

std::string outline_of(const TileJob& job) {
  std::string bytes;
  put(bytes, job.kernel.number());
  put(bytes, job.size);
  put(bytes, InterruptibleScope::patience().value_or(Patience{kInfinity, kInfinity}));
  put(bytes, job.inputs.size());
  for (const ConstMatrixRef& input : job.inputs) put(bytes, std::array{input.rows(), input.cols()});
  return bytes;
}

void lead_tiles(Cluster& cluster, const TileJob& job, const PlaceTile& place) {
  for (const ConstMatrixRef& input : job.inputs) {
    const Matrix packed = input.outerStride() == input.rows() ? Matrix() : Matrix(input);
    // A broadcast only reads on the root.
    cluster.broadcast_in_place({const_cast<double*>(packed.size() > 0 ? packed.data() : input.data()),
                                static_cast<std::size_t>(input.size())});
  }
  if (!compute_own_tiles(cluster, job, place)) throw Interrupted();
  cluster.stream_to_root("", [&](std::string_view bytes) {
    while (!bytes.empty()) {
      const auto [first, rows, columns] = take<std::array<Index, 3>>(bytes);
      place(first, Eigen::Map<const Matrix>(reinterpret_cast<const double*>(take_text(bytes).data()), rows, columns));
    }
  });
}

void follow_tiles(Cluster& cluster, std::string_view outline, const std::any& context) {
  TileJob job{TileKernel::numbered(take<Index>(outline)), take<Index>(outline), {}, context};
  const InterruptibleScope scope(cluster.stop(), take<Patience>(outline));
  std::vector<Matrix> inputs(take<std::size_t>(outline));
  for (Matrix& input : inputs) {
    const auto [rows, columns] = take<std::array<Index, 2>>(outline);
    input.resize(rows, columns);
    cluster.broadcast_in_place(entries(input));
    job.inputs.emplace_back(input);
  }
  std::string bytes;
  std::mutex mutex;
  const auto keep = [&](Index first, const ConstMatrixRef& tile) {
    const std::lock_guard lock(mutex);
    put(bytes, std::array{first, tile.rows(), tile.cols()});
    put_text(bytes, {reinterpret_cast<const char*>(tile.data()), tile.size() * sizeof(double)});
  };
  if (compute_own_tiles(cluster, job, keep)) cluster.stream_to_root(bytes, {});
}

}  // namespace lgm
