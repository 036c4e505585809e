// The root's work on M x M matrices, cut into tiles that its threads share. The cut depends only on the sizes, and no
// two tiles add into the same number, so the result has the same bits on any number of threads.
#pragma once

#include "core/matrix.hpp"
#include "core/stop.hpp"
#include "core/threads.hpp"

namespace lgm {

/// A wider tile suits the BLAS better, and a narrower one gives a small matrix to several threads.
inline Index tile_width(Index order) { return order <= 1024 ? 128 : 256; }

/// Calls work(first, count) for consecutive stretches of 0 ... size - 1, on the threads of a SharedThreads. It
/// heeds a stop between them.
template <class Work>
void each_tile(Index size, Index width, Work work) {
  if (size <= width) return work(Index{0}, size);
  const InterruptibleScope* scope = InterruptibleScope::current();
  parallel_for(SharedThreads::count(), (size + width - 1) / width, [&](int /*thread*/) -> ItemTask {
    return [&](Index tile) {
      heed_stop(scope);
      work(tile * width, std::min(width, size - tile * width));
    };
  });
}

template <class Work>
void each_tile(Index size, Work work) {
  each_tile(size, tile_width(size), work);
}

/// Sets `out` to an expression that works entry by entry, and that may read `out`.
template <class Real, class Expression>
void assign_in_tiles(MatrixOf<Real>& out, const Expression& value) {
  constexpr Index kWidth = 256;  // Less would not be worth waking a thread for.
  out.resize(value.rows(), value.cols());
  each_tile(out.cols(), kWidth,
            [&](Index first, Index count) { out.middleCols(first, count) = value.middleCols(first, count); });
}

template <class Expression>
MatrixOf<typename Expression::Scalar> in_tiles(const Expression& value) {
  MatrixOf<typename Expression::Scalar> out;
  assign_in_tiles(out, value);
  return out;
}

}  // namespace lgm
