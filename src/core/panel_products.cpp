#include "core/panel_products.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/tiles.hpp"

namespace lgm {
namespace {

template <class Real, int kBytes>
struct Register {
  using Lanes [[gnu::vector_size(kBytes)]] = Real;
  struct [[gnu::packed, gnu::may_alias]] InMemory {
    Lanes lanes;
  };
  Lanes lanes;
};

template <class Real, int kBytes>
[[gnu::always_inline]] inline Real sum_of_lanes(const Register<Real, kBytes>& whole) {
  if constexpr (kBytes == 2 * sizeof(Real)) {
    return whole.lanes[0] + whole.lanes[1];
  } else {
    std::array<Register<Real, kBytes / 2>, 2> halves;
    std::memcpy(halves.data(), &whole, kBytes);
    return sum_of_lanes<Real, kBytes / 2>({halves[0].lanes + halves[1].lanes});
  }
}

/// Both products keep a tile of kWide x kDeep sums in registers. They copy one factor into the order in which it is
/// read, a piece at a time that fits the second-level cache, and read kWide columns of the other where they lie.
template <class Real, int kBytes>
class Kernels {
 public:
  /// `a` has at most kStripRows rows.
  [[gnu::always_inline]] static void multiply(const ConstRefOf<Real>& a, const ConstRefOf<Real>& b, Shape shape,
                                              RefOf<Real>& c, Real* packed) {
    const Index depth = a.cols();
    const Index rows = a.rows();
    pack_strip(a, packed);
    for (Index slice = 0; slice < depth; slice += kSlice) {
      for (Index j = 0; j < b.cols(); j += kWide) {
        const Index first = shape == Shape::lower ? j : 0;
        const Index from = std::max(first, slice);
        const Index to = std::min({depth, slice + kSlice, shape == Shape::upper ? j + kWide : depth});
        const Columns columns = columns_from(b.data(), b.outerStride(), j, b.cols());
        for (Index i = 0; from < to && i < rows; i += kTileRows) {
          const Place place{c.data() + j * c.outerStride() + i, c.outerStride(), std::min(kTileRows, rows - i),
                            std::min<Index>(kWide, b.cols() - j)};
          multiply_tile(packed + i * depth, columns, from, to, from > first, place);
        }
      }
    }
  }

  /// The number of rows must be a multiple of kLanes.
  [[gnu::always_inline]] static void square(const MatrixOf<Real>& a, const Real* weights, MatrixOf<Real>& c,
                                            Real* packed) {
    const Index rows = a.rows();
    const Index order = a.cols();
    for (Index left = 0; left < order; left += kStripColumns) {
      const Index right = std::min(order, left + kStripColumns);
      for (Index j = left; j < right; j += kDeep) {
        const Columns columns = columns_from(a.data(), rows, j, order);
        Real* to = packed + (j - left) * rows;
        for (Index k = 0; k < rows; k += kLanes) {
#pragma GCC unroll 6
          for (int v = 0; v < kDeep; ++v)
            at(to + k * kDeep + v * kLanes).lanes = at(columns[v] + k).lanes * at(weights + k).lanes;
        }
      }
      for (Index i = left; i < order; i += kWide) {
        const Columns columns = columns_from(a.data(), rows, i, order);
        for (Index j = left; j < std::min(right, i + kWide); j += kDeep)
          square_tile(packed + (j - left) * rows, columns, rows, i, j, c);
      }
    }
  }

  static constexpr Index kStripRows = kPanelStripBytes / sizeof(Real);
  static constexpr Index kStripColumns = 64;

 private:
  using InMemory = typename Register<Real, kBytes>::InMemory;
  static constexpr Index kLanes = kBytes / sizeof(Real);
  static constexpr int kWide = 6;
  static constexpr int kDeep = kBytes == 64 ? 4 : 2;  ///< AVX-512 has 32 registers, and the others 16.
  static constexpr Index kTileRows = kDeep * kLanes;
  static constexpr Index kSlice = 256;
  using Tile = std::array<std::array<Register<Real, kBytes>, kDeep>, kWide>;
  using Columns = std::array<const Real*, kWide>;

  struct Place {
    Real* corner;
    Index stride;
    Index rows;
    Index columns;
  };

  [[gnu::always_inline]] static InMemory& at(Real* first) { return *reinterpret_cast<InMemory*>(first); }
  [[gnu::always_inline]] static const InMemory& at(const Real* first) {
    return *reinterpret_cast<const InMemory*>(first);
  }

  /// The last column stands in for those beyond it.
  [[gnu::always_inline]] static Columns columns_from(const Real* matrix, Index stride, Index first, Index count) {
    Columns columns;
#pragma GCC unroll 6
    for (int j = 0; j < kWide; ++j) columns[j] = matrix + std::min(first + j, count - 1) * stride;
    return columns;
  }

  [[gnu::always_inline]] static void pack_strip(const ConstRefOf<Real>& a, Real* packed) {
    const Index rows = a.rows();
    for (Index k = 0; k < a.cols(); ++k) {
      const Real* from = a.data() + k * a.outerStride();
      for (Index i = 0; i < rows; i += kTileRows) {
        Real* to = packed + i * a.cols() + k * kTileRows;
        if (i + kTileRows <= rows) {
#pragma GCC unroll 6
          for (int v = 0; v < kDeep; ++v) at(to + v * kLanes).lanes = at(from + i + v * kLanes).lanes;
        } else {
          std::fill(std::copy(from + i, from + rows, to), to + kTileRows, Real{0});
        }
      }
    }
  }

  [[gnu::always_inline]] static void store(Tile& sums, bool adds, Real* corner, Index stride) {
#pragma GCC unroll 6
    for (int j = 0; j < kWide; ++j) {
#pragma GCC unroll 6
      for (int v = 0; v < kDeep; ++v) {
        InMemory& out = at(corner + j * stride + v * kLanes);
        if (adds) sums[j][v].lanes += out.lanes;
        out.lanes = sums[j][v].lanes;
      }
    }
  }

  [[gnu::always_inline]] static void multiply_tile(const Real* packed, const Columns& columns, Index from, Index to,
                                                   bool adds, const Place& place) {
    Tile sums{};
    for (Index k = from; k < to; ++k) {
#pragma GCC unroll 6
      for (int j = 0; j < kWide; ++j) {
#pragma GCC unroll 6
        for (int v = 0; v < kDeep; ++v)
          sums[j][v].lanes += at(packed + k * kTileRows + v * kLanes).lanes * columns[j][k];
      }
    }
    if (place.rows == kTileRows && place.columns == kWide) return store(sums, adds, place.corner, place.stride);
    std::array<Real, kWide * kTileRows> edge;
    store(sums, false, edge.data(), kTileRows);
    for (Index j = 0; j < place.columns; ++j) {
      Real* out = place.corner + j * place.stride;
      for (Index i = 0; i < place.rows; ++i) out[i] = edge[j * kTileRows + i] + (adds ? out[i] : 0);
    }
  }

  [[gnu::always_inline]] static void square_tile(const Real* packed, const Columns& columns, Index rows, Index top,
                                                 Index left, MatrixOf<Real>& c) {
    Tile sums{};
    for (Index k = 0; k < rows; k += kLanes) {
#pragma GCC unroll 6
      for (int i = 0; i < kWide; ++i) {
#pragma GCC unroll 6
        for (int j = 0; j < kDeep; ++j)
          sums[i][j].lanes += at(packed + k * kDeep + j * kLanes).lanes * at(columns[i] + k).lanes;
      }
    }
    const Index order = c.rows();
    Real* corner = c.data() + left * order + top;
#pragma GCC unroll 6
    for (int i = 0; i < kWide; ++i) {
#pragma GCC unroll 6
      for (int j = 0; j < kDeep; ++j) {
        if (top + i < order && top + i >= left + j) corner[j * order + i] = sum_of_lanes(sums[i][j]);
      }
    }
  }
};

}  // namespace

template <class Real>
void multiply_panel(const ConstRefOf<Real>& a, const ConstRefOf<Real>& b, Shape shape, RefOf<Real> c,
                    simd::Width width) {
  if (a.cols() == 0) c.setZero();
  constexpr Index kStrip = Kernels<Real, 64>::kStripRows;
  each_tile(a.rows(), kStrip, [&](Index top, Index rows) {
    VectorOf<Real> packed(kStrip * a.cols());
    const ConstRefOf<Real> from = a.middleRows(top, rows);
    RefOf<Real> to = c.middleRows(top, rows);
    simd::dispatch_by_bytes(
        width, [&](auto bytes) __attribute__((always_inline)) {
          Kernels<Real, bytes>::multiply(from, b, shape, to, packed.data());
        });
  });
}

template <class Real>
void weighted_square(const MatrixOf<Real>& a, const VectorOf<Real>& weights, MatrixOf<Real>& c, simd::Width width) {
  constexpr Index kVectorRows = 64 / sizeof(Real);
  if (const Index rows = (a.rows() + kVectorRows - 1) / kVectorRows * kVectorRows; rows > a.rows()) {
    MatrixOf<Real> padded = MatrixOf<Real>::Zero(rows, a.cols());
    VectorOf<Real> padded_weights = VectorOf<Real>::Zero(rows);
    padded.topRows(a.rows()) = a;
    padded_weights.head(a.rows()) = weights;
    return weighted_square(padded, padded_weights, c, width);
  }
  c.resize(a.cols(), a.cols());
  VectorOf<Real> packed(Kernels<Real, 64>::kStripColumns * a.rows());
  simd::dispatch_by_bytes(
      width, [&](auto bytes)
                 __attribute__((always_inline)) { Kernels<Real, bytes>::square(a, weights.data(), c, packed.data()); });
}

template void multiply_panel<double>(const ConstRefOf<double>&, const ConstRefOf<double>&, Shape, RefOf<double>,
                                     simd::Width);
template void multiply_panel<float>(const ConstRefOf<float>&, const ConstRefOf<float>&, Shape, RefOf<float>,
                                    simd::Width);
template void weighted_square(const Matrix&, const Vector&, Matrix&, simd::Width);
template void weighted_square(const MatrixOf<float>&, const VectorOf<float>&, MatrixOf<float>&, simd::Width);

}  // namespace lgm
