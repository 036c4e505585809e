#include "core/linalg.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

// The Fortran interface, which every BLAS has. The trailing sizes are the lengths of the character arguments.
extern "C" {
using Int = const int*;
using Flag = const char*;
using Real = const double*;
using Length = std::size_t;
void dgemm_(Flag, Flag, Int, Int, Int, Real, Real, Int, Real, Int, Real, double*, Int, Length, Length);
void dgemv_(Flag, Int, Int, Real, Real, Int, Real, Int, Real, double*, Int, Length);
void dtrmm_(Flag, Flag, Flag, Flag, Int, Int, Real, Real, Int, double*, Int, Length, Length, Length, Length);
void dsymm_(Flag, Flag, Int, Int, Real, Real, Int, Real, Int, Real, double*, Int, Length, Length);
void dsyrk_(Flag, Flag, Int, Int, Real, Real, Int, Real, double*, Int, Length, Length);
using Single = const float*;
void sgemm_(Flag, Flag, Int, Int, Int, Single, Single, Int, Single, Int, Single, float*, Int, Length, Length);
void sgemv_(Flag, Int, Int, Single, Single, Int, Single, Int, Single, float*, Int, Length);
void dlauum_(Flag, Int, double*, Int, int*, Length);
void dpotrf_(Flag, Int, double*, Int, int*, Length);
void dpotri_(Flag, Int, double*, Int, int*, Length);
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
  multiply(a, op_a, b, op_b, c);
  return c;
}

/// Inverts recursively by halves, since LAPACK's own routine reaches only a fifth of the speed of triangular products.
void invert_lower_in_place(MatrixRef lower) {
  constexpr Index kSmallest = 32;
  const Index size = lower.rows();
  if (size <= kSmallest) {
    int info = 0;
    return dtrtri_("L", "N", integer(size), lower.data(), stride(lower), &info, 1, 1);
  }
  const Index half = (size / 2 + 7) / 8 * 8;
  auto first = lower.topLeftCorner(half, half);
  auto second = lower.bottomRightCorner(size - half, size - half);
  auto corner = lower.bottomLeftCorner(size - half, half);
  invert_lower_in_place(first);
  invert_lower_in_place(second);
  corner = -corner;
  multiply_triangular(Side::right, ConstMatrixRef(first), Triangle::lower, Op::plain, MatrixRef(corner));
  multiply_triangular(Side::left, ConstMatrixRef(second), Triangle::lower, Op::plain, MatrixRef(corner));
}

template <Triangle kSource, class Dense>
void mirror(Dense& a) {
  constexpr Index kTile = 16;  // Keeps the strided side of the copy in the cache.
  for (Index first = 0; first < a.cols(); first += kTile) {
    for (Index i = first + 1; i < a.rows(); ++i) {
      for (Index j = first; j < std::min(i, first + kTile); ++j)
        kSource == Triangle::lower ? a(j, i) = a(i, j) : a(i, j) = a(j, i);
    }
  }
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
  dtrmm_(flag(side), flag(triangle), flag(op), "N", integer(b.rows()), integer(b.cols()), real(1), t.data(), stride(t),
         b.data(), stride(b), 1, 1, 1, 1);
}

void multiply_symmetric(const ConstMatrixRef& s, const ConstMatrixRef& b, MatrixRef c) {
  dsymm_("L", "L", integer(c.rows()), integer(c.cols()), real(1), s.data(), stride(s), b.data(), stride(b), real(0),
         c.data(), stride(c), 1, 1);
}

void square_lower(MatrixRef lower) {
  int info = 0;
  dlauum_("L", integer(lower.rows()), lower.data(), stride(lower), &info, 1);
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
  for (Index j = 0; j < b.cols(); j += kLapackBlock) {
    const Index width = std::min(kLapackBlock, b.cols() - j);
    const Index first = wanted == Triangle::upper ? 0 : j;
    const Index count = wanted == Triangle::upper ? j + width : b.rows() - j;
    multiply_triangular(Side::left, lower.block(first, first, count, count), Triangle::lower, op,
                        b.block(first, j, count, width));
  }
}

Matrix product(const ConstMatrixRef& a, const ConstMatrixRef& b) { return product_of(a, Op::plain, b, Op::plain); }

Matrix inner_product(const ConstMatrixRef& a, const ConstMatrixRef& b) {
  return product_of(a, Op::transposed, b, Op::plain);
}

Matrix outer_product(const ConstMatrixRef& a, const ConstMatrixRef& b) {
  return product_of(a, Op::plain, b, Op::transposed);
}

Matrix outer_square(const ConstMatrixRef& a) {
  if (is_upper(a)) {  // A third of the work.
    Matrix c = a;
    int info = 0;
    dlauum_("U", integer(c.rows()), c.data(), stride(c), &info, 1);
    mirror<Triangle::upper>(c);
    return c;
  }
  Matrix c(a.rows(), a.rows());
  dsyrk_("L", "N", integer(a.rows()), integer(a.cols()), real(1), a.data(), stride(a), real(0), c.data(), stride(c), 1,
         1);
  mirror_lower(c);
  return c;
}

Matrix congruence(const ConstMatrixRef& t, const ConstMatrixRef& s) { return inner_product(t, product(s, t)); }

void mirror_lower(MatrixRef a) { mirror<Triangle::lower>(a); }

std::optional<Matrix> cholesky(Matrix a) {
  int info = 0;
  dpotrf_("L", integer(a.rows()), a.data(), stride(a), &info, 1);
  if (info != 0 || !a.diagonal().allFinite()) return std::nullopt;
  a.triangularView<Eigen::StrictlyUpper>().setZero();
  return a;
}

Matrix invert_lower(Matrix lower) {
  invert_lower_in_place(lower);
  return lower;
}

Matrix invert_from_cholesky(Matrix lower) {
  int info = 0;
  dpotri_("L", integer(lower.rows()), lower.data(), stride(lower), &info, 1);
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
