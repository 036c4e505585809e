#include "profile/level_covariance.hpp"

namespace lgm {

Matrix level_covariances(const ChunkedRows& rows, const BlockPrecision& precision, const SharedCovariance& shared) {
  Matrix blocks(rows.band, rows.own_weights());
  if (rows.effects == 0) return blocks;
  rows.over_levels(
      0, [&, found = LevelCovariance(rows, precision, shared)](Index level, auto block, Span /*sums*/) mutable {
        found.compute(level, block, false);
        std::ranges::copy(found.own, &blocks(0, rows.first_weights[level]));
      });
  return blocks;
}

Matrix level_moments(const ChunkedRows& rows, Matrix blocks) {
  if (rows.is_chain || rows.effects == 0) return blocks;
  const Index size = square(rows.band);
  const Vector totals = rows.over_chunks(size, [&](Index first, Index end, Span sums) {
    for (Index level = first; level < end; ++level) {
      for (Index k = 0; k < size; ++k) sums[k] += blocks(level * size + k);
    }
  });
  return totals.reshaped(rows.band, rows.band);
}

}  // namespace lgm
