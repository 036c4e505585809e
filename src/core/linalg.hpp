// Dense linear algebra on the BLAS and LAPACK. Every matrix-matrix product goes through here or panel_products.hpp,
// not through Eigen, whose own kernels are fixed at compile time. The factorisation and the products of whole matrices
// are cut into the tiles of tiles.hpp.
#pragma once

#include <optional>

#include "core/matrix.hpp"

namespace lgm {

inline constexpr Index kLargestBlasCount = std::numeric_limits<int>::max();

enum class Op : char { plain = 'N', transposed = 'T' };
enum class Side : char { left = 'L', right = 'R' };
enum class Triangle : char { lower = 'L', upper = 'U' };

/// c = op(a) op(b) + keep c.
void multiply(const ConstMatrixRef& a, Op op_a, const ConstMatrixRef& b, Op op_b, MatrixRef c, double keep = 0);
/// y = op(a) x.
void multiply_vector(const ConstMatrixRef& a, Op op, const double* x, double* y);
/// b = op(t) b or b op(t). The other triangle of t is not read.
void multiply_triangular(Side side, const ConstMatrixRef& t, Triangle triangle, Op op, MatrixRef b);
/// b = b op(lower)^-1, for the lower triangle of `lower`.
void divide_by_lower(const ConstMatrixRef& lower, Op op, MatrixRef b);
/// c = s b. Only the lower triangle of the symmetric s is read.
void multiply_symmetric(const ConstMatrixRef& s, const ConstMatrixRef& b, MatrixRef c);
/// Takes the first columns of aa' off c, on and below the diagonal.
void subtract_square(const ConstMatrixRef& a, MatrixRef c);
/// Replaces a lower triangular L by the lower triangle of L'L.
void square_lower(MatrixRef lower);

// `multiply` and `multiply_vector` in single precision.
void multiply(const ConstRefOf<float>& a, Op op_a, const ConstRefOf<float>& b, Op op_b, RefOf<float> c);
void multiply_vector(const ConstRefOf<float>& a, Op op, const float* x, float* y);

/// One triangle of op(lower) b, in place and for a third of the work. That is possible where op(lower) is of the other
/// kind, or b is of the same kind already. Beyond the wanted triangle, b is then of no use unless it was zero.
void multiply_into_triangle(const Matrix& lower, Op op, Triangle wanted, MatrixRef b);

Matrix product(const ConstMatrixRef& a, const ConstMatrixRef& b);        ///< a b
Matrix inner_product(const ConstMatrixRef& a, const ConstMatrixRef& b);  ///< a'b
Matrix outer_product(const ConstMatrixRef& a, const ConstMatrixRef& b);  ///< a b'
Matrix outer_square(const ConstMatrixRef& a);                            ///< a a'
Matrix congruence(const ConstMatrixRef& t, const ConstMatrixRef& s);     ///< t's t

/// Copies the lower triangle onto the upper.
void mirror_lower(MatrixRef a);
/// factor times a'.
Matrix transposed(const ConstMatrixRef& a, double factor = 1);

/// The lower factor L of a = LL', or nothing unless a is finite and positive definite.
std::optional<Matrix> cholesky(Matrix a);
/// Replaces the first columns of a symmetric matrix, on and below the diagonal, by those of its factor L. Returns false
/// at a pivot that is not positive and finite.
bool factor_panel(MatrixRef a);
Matrix invert_lower(Matrix lower);
/// (LL')^-1 from L.
Matrix invert_from_cholesky(Matrix lower);
/// (LL')^-1 b.
Matrix solve_from_cholesky(const Matrix& lower, Matrix b);
/// An upper triangular U with UU' = rr', for any square r, singular or not.
Matrix upper_factor(Matrix r);

/// log |det a|; minus infinity if a is singular.
double log_abs_determinant(Matrix a);
Matrix invert(Matrix a);

struct Spectrum {
  Vector values;  ///< Ascending.
  Matrix vectors;
  /// The symmetric matrix with these eigenvectors and the given eigenvalues.
  [[nodiscard]] Matrix with_values(const Vector& replaced) const;
};
/// By divide and conquer if its 2 n^2 numbers of workspace can be had, which is up to n = 32,750. Otherwise by QR.
Spectrum symmetric_spectrum(Matrix a, Index most_workspace = kLargestBlasCount);

}  // namespace lgm
