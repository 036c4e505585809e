#include "core/tile_job.hpp"

#include "core/tiles.hpp"

namespace lgm {
namespace {

std::vector<const TileKernel*>& tile_kernels() {
  static std::vector<const TileKernel*> all;
  return all;
}

}  // namespace

TileKernel::TileKernel(Function function) : function_(function), number_(std::ssize(tile_kernels())) {
  tile_kernels().push_back(this);
}

const TileKernel& TileKernel::numbered(Index number) { return *tile_kernels().at(number); }

void share_tiles(const TileJob& job, const PlaceTile& place) {
  constexpr Index kLargestKept = 256;  // Up to this size, sending the inputs takes as long as it saves.
  if (job.size > kLargestKept && SharedThreads::crew() != nullptr) return SharedThreads::crew()->share(job, place);
  each_tile(job.size, job.width(), [&](Index first, Index count) { place(first, job.kernel(job, first, count)); });
}

}  // namespace lgm
