#include "core/linalg.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>

#include "core/tile_job.hpp"
#include "core/tiles.hpp"

// The Fortran interface, which every BLAS has. The trailing sizes are the lengths of the character arguments.
extern "C" {
using Int = const int*;
using Flag = const char*;
using Real = const double*;
using Length = std::size_t;
void dgemm_(Flag, Flag, Int, Int, Int, Real, Real, Int, Real, Int, Real, double*, Int, Length, Length);
void dgemv_(Flag, Int, Int, Real, Real, Int, Real, Int, Real, double*, Int, Length);
void dtrmm_(Flag, Flag, Flag, Flag, Int, Int, Real, Real, Int, double*, Int, Length, Length, Length, Length);
void dtrsm_(Flag, Flag, Flag, Flag, Int, Int, Real, Real, Int, double*, Int, Length, Length, Length, Length);
void dsymm_(Flag, Flag, Int, Int, Real, Real, Int, Real, Int, Real, double*, Int, Length, Length);
void dsyrk_(Flag, Flag, Int, Int, Real, Real, Int, Real, double*, Int, Length, Length);
using Single = const float*;
void sgemm_(Flag, Flag, Int, Int, Int, Single, Single, Int, Single, Int, Single, float*, Int, Length, Length);
void sgemv_(Flag, Int, Int, Single, Single, Int, Single, Int, Single, float*, Int, Length);
void dlauum_(Flag, Int, double*, Int, int*, Length);
void dpotrf_(Flag, Int, double*, Int, int*, Length);

void dpotrs_(Flag, Int, Int, Real, Int, double*, Int, int*, Length);
void dtrtri_(Flag, Flag, Int, double*, Int, int*, Length, Length);
void dgerqf_(Int, Int, double*, Int, double*, double*, Int, int*);
void dgetrf_(Int, Int, double*, Int, int*, int*);
void dgetri_(Int, double*, Int, Int, double*, Int, int*);
void dsyev_(Flag, Flag, Int, double*, Int, double*, double*, Int, int*, Length, Length);
void dsyevd_(Flag, Flag, Int, double*, Int, double*, double*, Int, int*, Int, int*, Length, Length);
}

namespace lgm {
namespace {

constexpr Index kLapackBlock = 64;
constexpr Index kBlasTile =
    256;  // The BLAS packs the other factor again for each tile, which costs a tenth at this width.

/// A temporary that Fortran can take by address.
template <class T>
class ByAddress {
 public:
  explicit ByAddress(T value) : value_(value) {}
  operator const T*() const { return &value_; }  // NOLINT(google-explicit-constructor)

 private:
  T value_;
};

ByAddress<int> integer(Index n) {
  if (n > kLargestBlasCount) throw std::length_error("a matrix is too large for the BLAS's 32-bit counts.");
  return ByAddress(static_cast<int>(n));
}
ByAddress<double> real(double x) { return ByAddress(x); }
template <class Enum>
ByAddress<char> flag(Enum choice) {
  return ByAddress(static_cast<char>(choice));
}
template <class Dense>
ByAddress<int> stride(const Dense& a) {
  return integer(std::max<Index>(1, a.outerStride()));
}

Matrix product_of(const ConstMatrixRef& a, Op op_a, const ConstMatrixRef& b, Op op_b) {
  Matrix c(op_a == Op::plain ? a.rows() : a.cols(), op_b == Op::plain ? b.cols() : b.rows());
  each_tile(c.cols(), kBlasTile, [&](Index first, Index count) {
    const auto part = op_b == Op::plain ? b.block(0, first, b.rows(), count) : b.block(first, 0, count, b.cols());
    multiply(a, op_a, part, op_b, c.middleCols(first, count));
  });
  return c;
}

// A large factor and its inverse go by halves, [L11 0; L21 L22], so that three quarters of the work are TileJobs.
constexpr Index kLargestWhole = 512;

/// Some rows of L21 = A21 L11^-T.
Matrix factor_corner_tile(const TileJob& job, Index first, Index count) {
  Matrix tile = job.inputs[1].middleRows(first, count);
  divide_by_lower(job.inputs[0], Op::transposed, tile);
  return tile;
}

/// Some columns of L21 L21', from the diagonal down.
Matrix corner_square_tile(const TileJob& job, Index first, Index count) {
  return outer_product(job.inputs[0].bottomRows(job.size - first), job.inputs[0].middleRows(first, count));
}

/// Some columns of L22^-1 L21 L11^-1, from those three.
Matrix inverse_corner_tile(const TileJob& job, Index first, Index count) {
  const Index rest = job.size - first;
  const Matrix columns = job.inputs[2].block(first, first, rest, count).triangularView<Eigen::Lower>();
  Matrix tile = product(job.inputs[1].rightCols(rest), columns);
  multiply_triangular(Side::left, job.inputs[0], Triangle::lower, Op::plain, tile);
  return tile;
}

const TileKernel kFactorCornerTile(factor_corner_tile);
const TileKernel kCornerSquareTile(corner_square_tile);
const TileKernel kInverseCornerTile(inverse_corner_tile);

Index first_half(Index size) { return (size / 2 + 7) / 8 * 8; }

/// As `factor_panel`, for a square matrix.
bool factor_by_halves(MatrixRef a) {
  if (a.rows() <= kLargestWhole) return factor_panel(a);
  const Index half = first_half(a.rows());
  const Index rest = a.rows() - half;
  auto corner = a.bottomLeftCorner(rest, half);
  auto second = a.bottomRightCorner(rest, rest);
  if (!factor_by_halves(a.topLeftCorner(half, half))) return false;
  share_tiles({kFactorCornerTile, rest, {a.topLeftCorner(half, half), corner}},
              [&](Index first, const ConstMatrixRef& tile) { corner.middleRows(first, tile.rows()) = tile; });
  share_tiles({kCornerSquareTile, rest, {corner}}, [&](Index first, const ConstMatrixRef& tile) {
    second.block(first, first, tile.rows(), tile.cols()).triangularView<Eigen::Lower>() -= tile;
  });
  return factor_by_halves(second);
}

/// Inverts recursively by halves, since LAPACK's own routine reaches only a fifth of the speed of triangular products.
void invert_lower_in_place(MatrixRef lower) {
  constexpr Index kSmallest = 32;
  const Index size = lower.rows();
  if (size <= kSmallest) {
    int info = 0;
    return dtrtri_("L", "N", integer(size), lower.data(), stride(lower), &info, 1, 1);
  }
  const Index half = first_half(size);
  auto first = lower.topLeftCorner(half, half);
  auto second = lower.bottomRightCorner(size - half, size - half);
  auto corner = lower.bottomLeftCorner(size - half, half);
  invert_lower_in_place(first);
  invert_lower_in_place(second);
  if (size > kLargestWhole) {
    const Matrix negated = -corner;
    return share_tiles({kInverseCornerTile, half, {second, negated, first}},
                       [&](Index left, const ConstMatrixRef& tile) { corner.middleCols(left, tile.cols()) = tile; });
  }
  corner = -corner;
  multiply_triangular(Side::right, ConstMatrixRef(first), Triangle::lower, Op::plain, MatrixRef(corner));
  multiply_triangular(Side::left, ConstMatrixRef(second), Triangle::lower, Op::plain, MatrixRef(corner));
}

constexpr Index kSquare = 32;

/// Calls visit(i, j, rows, columns) for the squares that cover a matrix, or its diagonal and what lies below.
template <class Visit>
void each_square(Index rows, Index columns, bool is_lower, Visit visit) {
  each_tile(columns, kBlasTile, [&](Index left, Index count) {
    for (Index j = left; j < left + count; j += kSquare) {
      for (Index i = is_lower ? j : 0; i < rows; i += kSquare)
        visit(i, j, std::min(kSquare, rows - i), std::min(kSquare, columns - j));
    }
  });
}

/// to = factor from', by way of a buffer. Where the order is a power of two, the entries of a row of either matrix
/// would evict each other from the cache.
template <class From, class To>
void transpose_square(const From& from, double factor, To to) {
  std::array<double, kSquare * kSquare> buffer;
  for (Index j = 0; j < from.cols(); ++j) {
    const double* column = from.data() + j * from.outerStride();
    for (Index i = 0; i < from.rows(); ++i) buffer[i * kSquare + j] = factor * column[i];
  }
  for (Index i = 0; i < from.rows(); ++i) to.col(i) = Eigen::Map<const Vector>(&buffer[i * kSquare], from.cols());
}

/// Adds `sign` times the columns first ... first + count - 1 of aa' to c, on and below the diagonal.
void add_square_tile(const ConstMatrixRef& a, double sign, Index first, Index count, double keep, MatrixRef c) {
  const Index end = first + count;
  dsyrk_("L", "N", integer(count), integer(a.cols()), &sign, a.data() + first, stride(a), &keep,
         c.data() + first * (c.outerStride() + 1), stride(c), 1, 1);
  if (end == a.rows()) return;
  dgemm_("N", "T", integer(a.rows() - end), integer(count), integer(a.cols()), &sign, a.data() + end, stride(a),
         a.data() + first, stride(a), &keep, &c(end, first), stride(c), 1, 1);
}

std::vector<int> factor_lu(Matrix& a) {
  std::vector<int> pivots(a.rows());
  int info = 0;
  dgetrf_(integer(a.rows()), integer(a.rows()), a.data(), stride(a), pivots.data(), &info);
  return pivots;
}

}  // namespace

void multiply(const ConstMatrixRef& a, Op op_a, const ConstMatrixRef& b, Op op_b, MatrixRef c, double keep) {
  dgemm_(flag(op_a), flag(op_b), integer(c.rows()), integer(c.cols()), integer(op_a == Op::plain ? a.cols() : a.rows()),
         real(1), a.data(), stride(a), b.data(), stride(b), &keep, c.data(), stride(c), 1, 1);
}

void multiply_vector(const ConstMatrixRef& a, Op op, const double* x, double* y) {
  std::fill_n(y, op == Op::plain ? a.rows() : a.cols(), 0.0);
  dgemv_(flag(op), integer(a.rows()), integer(a.cols()), real(1), a.data(), stride(a), x, integer(1), real(1), y,
         integer(1), 1);
}

void multiply_triangular(Side side, const ConstMatrixRef& t, Triangle triangle, Op op, MatrixRef b) {
  const bool is_left = side == Side::left;
  each_tile(is_left ? b.cols() : b.rows(), kBlasTile, [&](Index first, Index count) {
    auto part = is_left ? b.block(0, first, b.rows(), count) : b.block(first, 0, count, b.cols());
    dtrmm_(flag(side), flag(triangle), flag(op), "N", integer(part.rows()), integer(part.cols()), real(1), t.data(),
           stride(t), part.data(), stride(b), 1, 1, 1, 1);
  });
}

void divide_by_lower(const ConstMatrixRef& lower, Op op, MatrixRef b) {
  each_tile(b.rows(), kBlasTile, [&](Index first, Index count) {
    dtrsm_("R", "L", flag(op), "N", integer(count), integer(b.cols()), real(1), lower.data(), stride(lower),
           b.data() + first, stride(b), 1, 1, 1, 1);
  });
}

void multiply_symmetric(const ConstMatrixRef& s, const ConstMatrixRef& b, MatrixRef c) {
  each_tile(c.cols(), kBlasTile, [&](Index first, Index count) {
    dsymm_("L", "L", integer(c.rows()), integer(count), real(1), s.data(), stride(s),
           b.data() + first * b.outerStride(), stride(b), real(0), c.data() + first * c.outerStride(), stride(c), 1, 1);
  });
}

void subtract_square(const ConstMatrixRef& a, MatrixRef c) {
  add_square_tile(a, -1, 0, c.cols(), 1, c.leftCols(c.cols()));
}

/// A block of rows at a time, from the top: those rows of L'L need only the rows of L from there down.
void square_lower(MatrixRef lower) {
  for (Index top = 0; top < lower.rows(); top += kBlasTile) {
    const Index count = std::min(kBlasTile, lower.rows() - top);
    const Index rest = lower.rows() - top - count;
    auto corner = lower.block(top, top, count, count);
    const auto below = lower.block(top + count, top, rest, count);
    each_tile(top, kBlasTile, [&](Index first, Index columns) {
      if (columns == 0) return;
      auto part = lower.block(top, first, count, columns);
      multiply_triangular(Side::left, ConstMatrixRef(corner), Triangle::lower, Op::transposed, MatrixRef(part));
      if (rest > 0) multiply(below, Op::transposed, lower.block(top + count, first, rest, columns), Op::plain, part, 1);
    });
    int info = 0;
    dlauum_("L", integer(count), corner.data(), stride(lower), &info, 1);
    if (rest > 0)
      dsyrk_("L", "T", integer(count), integer(rest), real(1), below.data(), stride(lower), real(1), corner.data(),
             stride(lower), 1, 1);
  }
}

void multiply(const ConstRefOf<float>& a, Op op_a, const ConstRefOf<float>& b, Op op_b, RefOf<float> c) {
  sgemm_(flag(op_a), flag(op_b), integer(c.rows()), integer(c.cols()), integer(op_a == Op::plain ? a.cols() : a.rows()),
         ByAddress(1.0F), a.data(), stride(a), b.data(), stride(b), ByAddress(0.0F), c.data(), stride(c), 1, 1);
}

void multiply_vector(const ConstRefOf<float>& a, Op op, const float* x, float* y) {
  std::fill_n(y, op == Op::plain ? a.rows() : a.cols(), 0.0F);
  sgemv_(flag(op), integer(a.rows()), integer(a.cols()), ByAddress(1.0F), a.data(), stride(a), x, integer(1),
         ByAddress(1.0F), y, integer(1), 1);
}

void multiply_into_triangle(const Matrix& lower, Op op, Triangle wanted, MatrixRef b) {
  each_tile(b.cols(), tile_width(b.cols()) / 2, [&](Index start, Index width) {
    const Index j = wanted == Triangle::upper ? b.cols() - start - width : start;  // The longest tile goes first.
    const Index first = wanted == Triangle::upper ? 0 : j;
    const Index count = wanted == Triangle::upper ? j + width : b.rows() - j;
    multiply_triangular(Side::left, lower.block(first, first, count, count), Triangle::lower, op,
                        b.block(first, j, count, width));
  });
}

Matrix product(const ConstMatrixRef& a, const ConstMatrixRef& b) { return product_of(a, Op::plain, b, Op::plain); }

Matrix inner_product(const ConstMatrixRef& a, const ConstMatrixRef& b) {
  return product_of(a, Op::transposed, b, Op::plain);
}

Matrix outer_product(const ConstMatrixRef& a, const ConstMatrixRef& b) {
  return product_of(a, Op::plain, b, Op::transposed);
}

Matrix outer_square(const ConstMatrixRef& a) {
  Matrix c(a.rows(), a.rows());
  const Index width = tile_width(a.rows());
  if (is_upper(a)) {  // Skipping the zeros leaves a third of the work.
    each_tile(a.rows(), width, [&](Index first, Index count) {
      const auto rest = a.rightCols(a.cols() - first);
      multiply(rest.middleRows(first, count), Op::plain, rest.topRows(first + count), Op::transposed,
               c.block(first, 0, count, first + count));
    });
  } else {
    each_tile(a.rows(), width, [&](Index first, Index count) { add_square_tile(a, 1, first, count, 0, c); });
  }
  mirror_lower(c);
  return c;
}

Matrix congruence(const ConstMatrixRef& t, const ConstMatrixRef& s) { return inner_product(t, product(s, t)); }

void mirror_lower(MatrixRef a) {
  each_square(a.rows(), a.cols(), true, [&](Index i, Index j, Index rows, Index columns) {
    if (i > j) return transpose_square(a.block(i, j, rows, columns), 1, a.block(j, i, columns, rows));
    for (Index k = 1; k < columns; ++k) a.col(j + k).segment(j, k) = a.row(j + k).segment(j, k).transpose();
  });
}

Matrix transposed(const ConstMatrixRef& a, double factor) {
  Matrix c(a.cols(), a.rows());
  each_square(c.rows(), c.cols(), false, [&](Index i, Index j, Index rows, Index columns) {
    transpose_square(a.block(j, i, columns, rows), factor, c.block(i, j, rows, columns));
  });
  return c;
}

bool factor_panel(MatrixRef a) {
  const Index width = a.cols() <= kBlasTile ? kBlasTile : tile_width(a.cols());
  for (Index j = 0; j < a.cols(); j += width) {
    const Index count = std::min(width, a.cols() - j);
    const Index rows_left = a.rows() - j - count;
    const Index columns_left = a.cols() - j - count;
    int info = 0;
    dpotrf_("L", integer(count), &a(j, j), stride(a), &info, 1);
    if (info != 0) return false;
    if (rows_left == 0) break;
    auto below = a.block(j + count, j, rows_left, count);
    each_tile(rows_left, width, [&](Index first, Index rows) {
      dtrsm_("R", "L", "T", "N", integer(rows), integer(count), real(1), &a(j, j), stride(a), &below(first, 0),
             stride(a), 1, 1, 1, 1);
    });
    if (columns_left == 0) break;
    each_tile(columns_left, width, [&](Index first, Index columns) {
      add_square_tile(below, -1, first, columns, 1, a.bottomRightCorner(rows_left, columns_left));
    });
  }
  return a.diagonal().allFinite();
}

std::optional<Matrix> cholesky(Matrix a) {
  if (!factor_by_halves(a)) return std::nullopt;
  each_tile(a.cols(), kBlasTile, [&](Index first, Index count) {
    for (Index j = first; j < first + count; ++j) a.col(j).head(j).setZero();
  });
  return a;
}

Matrix invert_lower(Matrix lower) {
  invert_lower_in_place(lower);
  return lower;
}

Matrix invert_from_cholesky(Matrix lower) {
  invert_lower_in_place(lower);
  square_lower(lower);
  mirror_lower(lower);
  return lower;
}

Matrix solve_from_cholesky(const Matrix& lower, Matrix b) {
  int info = 0;
  dpotrs_("L", integer(lower.rows()), integer(b.cols()), lower.data(), stride(lower), b.data(), stride(b), &info, 1);
  return b;
}

Matrix upper_factor(Matrix r) {
  if (is_upper(r)) return r;
  Vector reflectors(r.rows());
  Vector work(kLapackBlock * r.rows());
  int info = 0;
  dgerqf_(integer(r.rows()), integer(r.rows()), r.data(), stride(r), reflectors.data(), work.data(),
          integer(work.size()), &info);
  r.triangularView<Eigen::StrictlyLower>().setZero();
  return r;
}

double log_abs_determinant(Matrix a) {
  if (!is_upper(a)) factor_lu(a);
  return a.diagonal().array().abs().log().sum();
}

Matrix invert(Matrix a) {
  const std::vector<int> pivots = factor_lu(a);
  Vector work(kLapackBlock * a.rows());
  int info = 0;
  dgetri_(integer(a.rows()), a.data(), stride(a), pivots.data(), work.data(), integer(work.size()), &info);
  if (info != 0) a.setConstant(kNaN);
  return a;
}

Matrix Spectrum::with_values(const Vector& replaced) const {
  return outer_product(vectors * replaced.asDiagonal(), vectors);
}

Spectrum symmetric_spectrum(Matrix a, Index most_workspace) {
  const Index n = a.rows();
  Vector values(n);
  const Index linear_work = 1 + (6 + kLapackBlock) * n;
  int info = 0;
  if (linear_work + 2 * n * n <= most_workspace) {
    Vector work(linear_work + 2 * n * n);
    std::vector<int> integer_work(3 + 5 * n);
    dsyevd_("V", "L", integer(n), a.data(), stride(a), values.data(), work.data(), integer(work.size()),
            integer_work.data(), integer(std::ssize(integer_work)), &info, 1, 1);
  } else {
    Vector work(linear_work);
    dsyev_("V", "L", integer(n), a.data(), stride(a), values.data(), work.data(), integer(work.size()), &info, 1, 1);
  }
  if (info != 0) throw std::runtime_error("an eigendecomposition did not converge");
  return {std::move(values), std::move(a)};
}

}  // namespace lgm
