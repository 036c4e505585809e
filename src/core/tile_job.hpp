// Tiles that other ranks can compute too. Each is a function of the job's inputs alone, and the cut depends only on the
// size, so the result has the same bits whoever computes which.
#pragma once

#include <any>
#include <functional>

#include "core/matrix.hpp"

namespace lgm {

struct TileJob;

/// Computes the tile of the indices first ... first + count - 1. Define each at namespace scope: every rank runs the
/// same binary, and so gives it the same number.
class TileKernel {
 public:
  using Function = Matrix (*)(const TileJob& job, Index first, Index count);

  explicit TileKernel(Function function);
  static const TileKernel& numbered(Index number);

  [[nodiscard]] Index number() const { return number_; }
  Matrix operator()(const TileJob& job, Index first, Index count) const { return function_(job, first, count); }

 private:
  Function function_;
  Index number_;
};

struct TileJob {
  const TileKernel& kernel;
  Index size;  ///< The tiles cut 0 ... size - 1.
  std::vector<ConstMatrixRef> inputs;
  std::any context = {};  ///< What the kernel needs of the model. It is not sent, since every rank has the model.

  /// Narrow enough to occupy 16 cores at M = 1,024, and wide enough for the BLAS.
  [[nodiscard]] Index width() const { return size <= 2048 ? 64 : 128; }
};

/// Stores a finished tile. Several threads may call it at once, so it must not change what another tile reads.
using PlaceTile = std::function<void(Index first, const ConstMatrixRef& tile)>;

/// Other ranks, which wait for the root's tiles.
class TileCrew {
 public:
  virtual ~TileCrew() = default;
  virtual void share(const TileJob& job, const PlaceTile& place) = 0;
};

/// Computes every tile, on the threads and the ranks of a SharedThreads. It heeds a stop between them.
void share_tiles(const TileJob& job, const PlaceTile& place);

}  // namespace lgm
