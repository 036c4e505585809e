// The sums here are plain loops, since the order of Eigen's would depend on where a rank's chunk starts in memory.
#include "profile/block_vectors.hpp"

namespace lgm {
namespace {

/// `add` gets one weight's values in both sets of vectors, and the sums.
template <class Add>
Vector sum_over_weights(const ChunkedRows& rows, const BlockVectors& a, const BlockVectors& b, Index size, Add add) {
  Vector totals = Vector::Zero(size);
  if (rows.effects > 0) {
    totals = rows.over_chunks(size, [&](Index first, Index end, Span sums) {
      for (Index j = first * rows.effects; j < end * rows.effects; ++j)
        add(&a.local(0, j), &b.local(0, j), sums.data());
    });
  }
  for (Index j = 0; j < rows.shared; ++j) add(&a.shared(0, j), &b.shared(0, j), totals.data());
  return totals;
}

}  // namespace

Matrix inner_products(const ChunkedRows& rows, const BlockVectors& a, const BlockVectors& b) {
  const auto add = [high = a.count(), wide = b.count()](const double* x, const double* y, double* sums) {
    for (Index j = 0; j < wide; ++j) {
      for (Index i = 0; i < high; ++i) sums[j * high + i] += x[i] * y[j];
    }
  };
  return sum_over_weights(rows, a, b, a.count() * b.count(), add).reshaped(a.count(), b.count());
}

Matrix level_squares(const ChunkedRows& rows, const BlockVectors& vectors, Index vector) {
  const Index p = rows.effects;
  const Vector totals = rows.over_chunks(p * p, [&](Index first, Index end, Span sums) {
    for (Index level = first; level < end; ++level) {
      for (Index j = 0; j < p; ++j) {
        for (Index i = 0; i < p; ++i)
          sums[j * p + i] += vectors.local(vector, level * p + i) * vectors.local(vector, level * p + j);
      }
    }
  });
  return totals.reshaped(p, p);
}

}  // namespace lgm
