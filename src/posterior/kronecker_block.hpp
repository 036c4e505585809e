#pragma once

#include "core/record.hpp"
#include "posterior/sparse_symmetric.hpp"

namespace lgm {

/// The part slow (x) fast of a symmetric matrix, from the weight `first` on. With a dense `fast` it has far more
/// entries than its two factors, so they are never listed. A slice is the weights that share one index of `slow`.
struct KroneckerBlock {
  Index first = 0;
  SparsePattern slow;
  Vector slow_values;
  Matrix fast;

  [[nodiscard]] Index size() const { return slow.order() * fast.rows(); }
  [[nodiscard]] Index slice_start(Index slice) const { return first + slice * fast.rows(); }
  [[nodiscard]] Vector diagonal() const {
    return (fast.diagonal() * slow.diagonal(slow_values).transpose()).reshaped();
  }
  /// Adds it on and below the diagonal of the whole matrix.
  void add_to(Matrix& whole) const;

  [[nodiscard]] Record save() const;
  static KroneckerBlock load(const Record& record);
};
using KroneckerBlocks = std::vector<KroneckerBlock>;

/// What the trace of a Kronecker block times a symmetric V needs of V, if either factor may change. V_st is V's block
/// between two slices.
struct Contractions {
  Vector with_fast;  ///< tr(V_st fast), on the pattern of `slow`.
  Matrix with_slow;  ///< The sum of slow_st V_st.

  /// Those of V = xx', where x is the block's own part of a vector.
  static Contractions of_square(const KroneckerBlock& block, const Vector& x);

  static void fields(auto& self, auto visit) {
    visit("with_fast", self.with_fast);
    visit("with_slow", self.with_slow);
  }
};

/// Each row has `slices` runs of equal length, which are read as the columns of a matrix. Transposes each such matrix.
Matrix with_factors_swapped(const Matrix& vectors, Index slices);

/// Each row of `vectors` times A (x) B, where the two functions multiply rows by A and by B, which need not be square.
template <class Slow, class Fast>
Matrix times_kronecker(const Matrix& vectors, Index slices, Slow by_slow, Fast by_fast) {
  const Index count = vectors.rows();
  const Index length = vectors.cols() / slices;
  const Matrix first = by_slow(Matrix(vectors.reshaped(count * length, slices)));
  const Matrix swapped = with_factors_swapped(first.reshaped(count, length * first.cols()), first.cols());
  const Matrix second = by_fast(Matrix(swapped.reshaped(count * first.cols(), length)));
  return with_factors_swapped(second.reshaped(count, first.cols() * second.cols()), second.cols());
}

}  // namespace lgm
