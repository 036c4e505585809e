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
      for (Index j = rows.first_weights[first]; j < rows.first_weights[end]; ++j)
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

BlockValues blend(const ChunkedRows& rows, double first_share, const BlockValues& first, double second_share,
                  const BlockValues& second) {
  BlockValues out{first_share * first.shared + second_share * second.shared, rows.level_values()};
  rows.each_chunk(
      [&, a = first_share * first.local_scale, b = second_share * second.local_scale](Index from, Index to) {
        for (Index at = rows.block_start(from); at < rows.block_start(to); ++at)
          out.local.data()[at] = a * first.local.data()[at] + b * second.local.data()[at];
      });
  return out;
}

BlockVectors times(const ChunkedRows& rows, const SparsePattern& pattern, const BlockValues& matrix,
                   const BlockVectors& x) {
  const BlockVectors one{x.shared.topRows(1), x.local.topRows(1)};
  BlockVectors out{pattern.multiply(matrix.shared, one.shared), Matrix(1, rows.own_weights())};
  if (rows.effects == 0) return out;
  const Vector totals = rows.over_levels(rows.shared, [&](Index level, auto block, Span sums) {
    const double* own = matrix.local.data() + rows.block_start(level);
    const double* w = own + block.size * block.band();
    const double* given = one.local.data() + rows.first_weights[level];
    double* result = out.local.data() + rows.first_weights[level];
    from_neighbours(rows.neighbours_of(level), w, block.size, one.shared.data(), 1, result);
    add_block_product(block, own, 1, given, 1, result, 1);
    to_neighbours(rows.neighbours_of(level), w, block.size, given, 1, sums.data(), std::identity());
  });
  out.shared += matrix.local_scale * totals.transpose();
  out.local *= matrix.local_scale;
  return out;
}

Matrix level_squares(const ChunkedRows& rows, const BlockVectors& vectors, Index vector) {
  if (rows.is_chain) {
    Matrix bands = Matrix::Zero(rows.band, rows.own_weights());
    for (Index k = 0; k < std::min(rows.band, bands.cols()); ++k)
      bands.row(k).tail(bands.cols() - k) = vectors.local.row(vector)
                                                .tail(bands.cols() - k)
                                                .cwiseProduct(vectors.local.row(vector).head(bands.cols() - k));
    return bands;
  }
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
