#include "model/gp/gp_tiles.hpp"

#include "core/linalg.hpp"
#include "core/tile_job.hpp"

namespace lgm {
namespace {

const GpShape& shape_of_job(const TileJob& job) { return *std::any_cast<const GpShape*>(job.context); }

// A tile is some columns of the result. If it has fewer than M rows, they are the last ones.

Matrix covariance_tile(const TileJob& job, Index first, Index count) {
  const GpShape& shape = shape_of_job(job);
  const Vector theta = job.inputs[0];
  const auto z = shape.inducing_part(theta);
  Gram<double> gram(shape.kernel, shape.kernel_part(theta), false);
  return gram.forward(z.bottomRows(job.size - first), z.middleRows(first, count)).leftCols(count);
}

/// R (R' X) - X, where X is the tile of L^-1, whose first rows are zero.
Matrix excess_inverse_tile(const TileJob& job, Index first, Index count) {
  const ConstMatrixRef& factor = job.inputs[0];
  const Index rest = job.size - first;
  const auto corner = factor.bottomRightCorner(rest, rest);
  const auto columns = job.inputs[1].block(first, first, rest, count);
  Matrix tile(job.size, count);
  auto low = tile.bottomRows(rest);
  low = columns;
  multiply_triangular(Side::left, corner, Triangle::upper, Op::transposed, low);
  if (first > 0) multiply(factor.topRightCorner(first, rest), Op::plain, low, Op::plain, tile.topRows(first));
  multiply_triangular(Side::left, corner, Triangle::upper, Op::plain, low);
  low -= columns;
  return tile;
}

/// The last rows of R (R' X) - X, where X is the tile of G. They need only the last rows of R' X.
Matrix excess_curvature_tile(const TileJob& job, Index first, Index count) {
  const ConstMatrixRef& factor = job.inputs[0];
  const Index rest = job.size - first;
  const auto corner = factor.bottomRightCorner(rest, rest);
  const auto columns = job.inputs[1].middleCols(first, count);
  Matrix tile = columns.bottomRows(rest);
  multiply_triangular(Side::left, corner, Triangle::upper, Op::transposed, tile);
  if (first > 0)
    multiply(factor.topRightCorner(first, rest), Op::transposed, columns.topRows(first), Op::plain, tile, 1);
  multiply_triangular(Side::left, corner, Triangle::upper, Op::plain, tile);
  tile -= columns.bottomRows(rest);
  return tile;
}

/// L^-T (T X), where X is the tile of L^-1. The first rows of X and of T X are zero.
Matrix unwhitened_tile(const TileJob& job, Index first, Index count) {
  const ConstMatrixRef& inverse = job.inputs[0];
  const Index rest = job.size - first;
  Matrix tile(job.size, count);
  auto low = tile.bottomRows(rest);
  low = inverse.block(first, first, rest, count);
  multiply_triangular(Side::left, job.inputs[1].bottomRightCorner(rest, rest), Triangle::lower, Op::plain, low);
  if (first > 0) multiply(inverse.bottomLeftCorner(rest, first), Op::transposed, low, Op::plain, tile.topRows(first));
  multiply_triangular(Side::left, inverse.bottomRightCorner(rest, rest), Triangle::lower, Op::transposed, low);
  return tile;
}

/// This tile is some rows of the result.
Matrix inducing_values_tile(const TileJob& job, Index first, Index count) {
  const GpShape& shape = shape_of_job(job);
  const Vector theta = job.inputs[0];
  const Vector to = job.inputs[1];
  Gram<double> gram(shape.kernel, shape.kernel_part(theta), false);
  const Matrix& covariance = gram.forward(shape.inducing_part(to).middleRows(first, count), shape.inducing_part(theta));
  return product(covariance.leftCols(job.size), job.inputs[2]);
}

/// One column: the tile's part of the gradient in the kernel's parameters, and then the gradient in its rows of Z.
Matrix covariance_gradient_tile(const TileJob& job, Index first, Index count) {
  const GpShape& shape = shape_of_job(job);
  const Vector theta = job.inputs[0];
  const Matrix inducing = shape.inducing_part(theta);
  Gram<double> gram(shape.kernel, shape.kernel_part(theta), true);
  gram.forward(inducing, inducing.middleRows(first, count));
  Matrix d_z = Matrix::Zero(count, inducing.cols());
  Matrix d_gram = Matrix::Zero(job.size, count + 1);
  if (const ConstMatrixRef& d_values = job.inputs[3]; d_values.rows() > 0) {
    multiply(job.inputs[2], Op::plain, d_values.middleRows(first, count), Op::transposed, d_gram.leftCols(count));
    std::vector<double> unused(shape.kernel.size);
    Gram<double>(gram).backward(d_gram, unused, d_z);
    d_z /= 2;
  }
  const ConstMatrixRef& half = job.inputs[1];
  d_gram.leftCols(count) = half.middleCols(first, count) + transposed(half.middleRows(first, count));
  Vector d_kernel = Vector::Zero(shape.kernel.size);
  gram.backward(d_gram, entries(d_kernel), d_z);
  return joined(d_kernel, 2 * d_z.reshaped());  // Z is both arguments.
}

const TileKernel kCovarianceTile(covariance_tile);
const TileKernel kExcessInverseTile(excess_inverse_tile);
const TileKernel kExcessCurvatureTile(excess_curvature_tile);
const TileKernel kUnwhitenedTile(unwhitened_tile);
const TileKernel kInducingValuesTile(inducing_values_tile);
const TileKernel kCovarianceGradientTile(covariance_gradient_tile);

}  // namespace

Matrix inducing_covariance(const GpShape& shape, const Vector& theta) {
  Matrix covariance(shape.inducing, shape.inducing);
  share_tiles({kCovarianceTile, shape.inducing, {theta}, &shape}, [&](Index first, const ConstMatrixRef& tile) {
    covariance.block(first, first, tile.rows(), tile.cols()) = tile;
  });
  return covariance;
}

Matrix values_at_inducing(const GpShape& shape, const Vector& theta, const Vector& to, const Matrix& weights) {
  Matrix values(weights.rows(), weights.cols());
  share_tiles({kInducingValuesTile, shape.inducing, {theta, to, weights}, &shape},
              [&](Index first, const ConstMatrixRef& tile) { values.middleRows(first, tile.rows()) = tile; });
  return values;
}

void excess_times_inverse(const ConstMatrixRef& cov_factor, const Matrix& inverse, MatrixRef out) {
  share_tiles({kExcessInverseTile, inverse.rows(), {cov_factor, inverse}},
              [&](Index first, const ConstMatrixRef& tile) { out.middleCols(first, tile.cols()) = tile; });
}

void add_excess_times(const ConstMatrixRef& cov_factor, const ConstMatrixRef& curvature, Matrix& sum) {
  share_tiles(
      {kExcessCurvatureTile, sum.rows(), {cov_factor, curvature}},
      [&](Index first, const ConstMatrixRef& tile) { sum.block(first, first, tile.rows(), tile.cols()) += tile; });
}

Matrix unwhitened(const Matrix& inverse, const Matrix& lower) {
  Matrix result(inverse.rows(), inverse.cols());
  share_tiles({kUnwhitenedTile, inverse.rows(), {inverse, lower}},
              [&](Index first, const ConstMatrixRef& tile) { result.middleCols(first, tile.cols()) = tile; });
  return result;
}

void add_covariance_gradient(const GpShape& shape, const Vector& theta, const Matrix& half,
                             const ConstMatrixRef& kernel_weights, const Matrix& d_values, Vector& d_theta) {
  const TileJob job{kCovarianceGradientTile, shape.inducing, {theta, half, kernel_weights, d_values}, &shape};
  const Index parameters = shape.kernel.size;
  Matrix by_tile(parameters, (job.size + job.width() - 1) / job.width());
  share_tiles(job, [&](Index first, const ConstMatrixRef& tile) {
    by_tile.col(first / job.width()) = tile.topRows(parameters);
    auto d_z = shape.inducing_part(d_theta).middleRows(first, std::min(job.width(), job.size - first));
    d_z += Eigen::Map<const Matrix>(tile.data() + parameters, d_z.rows(), d_z.cols());
  });
  const Span d_kernel = shape.kernel_part(d_theta);
  for (Index k = 0; k < parameters; ++k) d_kernel[k] += by_tile.row(k).sum();
}

}  // namespace lgm
