#include "posterior/probed_inverse.hpp"

#include "core/linalg.hpp"
#include "core/random.hpp"
#include "core/stop.hpp"
#include "posterior/sparse_symmetric.hpp"

namespace lgm {

struct ProbedInverse::Iterated {
  Matrix solution;
  // For each vector and iteration: the step's length, and r'D^-1 r before it. The last size has no step.
  std::vector<std::vector<double>> steps;
  std::vector<std::vector<double>> sizes;
  bool is_definite = true;

  /// f(T) e_1 for Lanczos's tridiagonal matrix T of one vector.
  [[nodiscard]] Vector of_tridiagonal(Index vector, double (*f)(double)) const {
    const std::vector<double>& step = steps[vector];
    const Index count = std::ssize(step);
    if (count == 0) return {};
    Matrix t = Matrix::Zero(count, count);
    for (Index j = 0; j < count; ++j) {
      t(j, j) += 1 / step[j];
      if (j + 1 == count) break;
      const double ratio = sizes[vector][j + 1] / sizes[vector][j];
      t(j + 1, j + 1) = ratio / step[j];
      t(j + 1, j) = -std::sqrt(ratio) / step[j];
    }
    const Spectrum spectrum = symmetric_spectrum(std::move(t));
    return spectrum.with_values(spectrum.values.unaryExpr(f)).col(0);
  }
};

ProbedInverse::Iterated ProbedInverse::iterate(Matrix residual, double tolerance, const ResidualVisitor& visit) const {
  constexpr Index kMostIterations = 1000;
  const Index count = residual.rows();
  const Index order = residual.cols();
  const Vector inverse = diagonal_.cwiseInverse();
  residual.leftCols(common_).setZero();
  Iterated out{Matrix::Zero(count, order), std::vector<std::vector<double>>(count),
               std::vector<std::vector<double>>(count)};
  Matrix direction = residual * inverse.asDiagonal();
  with_width(count, [&](auto width) {
    using Values = Eigen::Array<double, kWidthOf<decltype(width)>, 1>;
    const auto at = [width](Matrix& all, Index j) { return Eigen::Map<Values>(all.data() + j * width, width); };
    Values size = Values::Zero(width);
    for (Index j = common_; j < order; ++j) size += at(residual, j) * at(direction, j);
    const Values enough = square(tolerance) * size;
    for (Index iteration = 0; iteration < kMostIterations && (size > enough).any(); ++iteration) {
      heed_stop();
      if (visit) visit(iteration, residual);
      Matrix image = times_(direction);
      Values bend = Values::Zero(width);
      for (Index j = common_; j < order; ++j) bend += at(direction, j) * at(image, j);
      if ((size > enough && !(bend > 0)).any()) return static_cast<void>(out.is_definite = false);
      const Values step = (size > enough).select(size / bend, 0);
      Values next = Values::Zero(width);
      for (Index j = common_; j < order; ++j) {
        at(out.solution, j) += step * at(direction, j);
        at(residual, j) -= step * at(image, j);
        next += inverse[j] * at(residual, j).square();
      }
      const Values ratio = (size > enough).select(next / size, 0);
      for (Index j = common_; j < order; ++j)
        at(direction, j) = inverse[j] * at(residual, j) + ratio * at(direction, j);
      for (Index k = 0; k < count; ++k) {
        if (size[k] <= enough[k]) continue;
        out.steps[k].push_back(step[k]);
        out.sizes[k].push_back(size[k]);
      }
      size = next;
    }
  });
  return out;
}

/// With the rows Y = [I, -P_cl L^-1], the common weights have the precision Y P Y', whose error is of the second order.
bool ProbedInverse::add_common() {
  constexpr double kTolerance = 1e-4;
  of_common_ = Matrix::Identity(common_, diagonal_.size());
  if (common_ == 0) return true;
  const Iterated found = iterate(times_(of_common_), kTolerance);
  of_common_ -= found.solution;
  const std::optional<Matrix> lower = cholesky(outer_product(times_(of_common_), of_common_));
  if (!found.is_definite || !lower) return false;
  log_determinant += 2 * lower->diagonal().array().log().sum();
  of_common_ = product(invert_lower(*lower), of_common_);
  return true;
}

/// A term's constant trades with those of the others, and so has a large variance that would make every entry noisy.
/// Its part of L^-1 is known, and the probes estimate only what is left.
bool ProbedInverse::add_probes(const std::vector<Index>& starts, Index probes) {
  constexpr double kTolerance = 1e-3;
  const Index order = diagonal_.size();
  const Random random(0, Purpose::probes);
  Matrix scaled = Matrix::Zero(probes, order);
  for (Index j = common_; j < order; ++j) {
    const std::uint64_t signs = random.bits(j);
    for (Index k = 0; k < probes; ++k) scaled(k, j) = ((signs >> k & 1) != 0 ? 1 : -1) * std::sqrt(diagonal_[j]);
  }
  const Iterated found = iterate(scaled, kTolerance);
  Matrix constants = Matrix::Zero(std::ssize(starts), order);
  for (Index k = 0; k < constants.rows(); ++k)
    constants.row(k).segment(starts[k], (k + 1 < constants.rows() ? starts[k + 1] : order) - starts[k]).setOnes();
  const std::optional<Matrix> lower = cholesky(outer_product(times_(constants), constants));
  if (!found.is_definite || !lower) return false;
  constants = product(invert_lower(*lower), constants);

  log_determinant += diagonal_.tail(order - common_).array().log().sum();
  for (Index k = 0; k < probes; ++k)
    log_determinant += found.sizes[k][0] * found.of_tridiagonal(k, [](double x) { return std::log(x); })[0] /
                       static_cast<double>(probes);
  left.resize(common_ + constants.rows() + probes, order);
  right.resizeLike(left);
  left << of_common_, constants, scaled * (static_cast<double>(probes) * diagonal_).cwiseInverse().asDiagonal();
  right << of_common_, constants, found.solution - product(outer_product(scaled, constants), constants);
  return true;
}

std::optional<ProbedInverse> ProbedInverse::of(Product times, Vector diagonal, const std::vector<Index>& starts,
                                               Index probes) {
  if (!(diagonal.array() > 0).all()) return std::nullopt;
  ProbedInverse out;
  out.times_ = std::move(times);
  out.diagonal_ = std::move(diagonal);
  out.common_ = starts[0];
  out.probes_ = probes;
  if (!out.add_common() || (probes > 0 && !out.add_probes(starts, probes)) || !std::isfinite(out.log_determinant))
    return std::nullopt;
  return out;
}

Matrix ProbedInverse::solve(const Matrix& vectors, double tolerance) const {
  Matrix out = iterate(vectors, tolerance).solution;
  if (common_ > 0) multiply(outer_product(vectors, of_common_), Op::plain, of_common_, Op::plain, out, 1);
  return out;
}

/// The residuals are Lanczos's vectors. One run finds their multiples in (D^-1/2 L D^-1/2)^-1/2 z, and a second adds
/// them up.
Matrix ProbedInverse::colored(const Matrix& normals) const {
  constexpr double kTolerance = 1e-3;
  constexpr Index kAtATime = 8;
  Matrix out = Matrix::Zero(normals.rows(), normals.cols());
  for (Index first = 0; first < normals.rows(); first += kAtATime) {
    const Index count = std::min(kAtATime, normals.rows() - first);
    const Matrix scaled = normals.middleRows(first, count) * diagonal_.cwiseSqrt().asDiagonal();
    const Iterated found = iterate(scaled, kTolerance);
    std::vector<Vector> multiples(count);
    for (Index k = 0; k < count; ++k) multiples[k] = found.of_tridiagonal(k, [](double x) { return 1 / std::sqrt(x); });
    Matrix sum = Matrix::Zero(count, normals.cols());
    std::ignore = iterate(scaled, kTolerance, [&](Index j, const Matrix& residual) {
      const Vector shares = Vector::NullaryExpr(count, [&](Index k) {
        return j < multiples[k].size() ? multiples[k][j] * std::sqrt(found.sizes[k][0] / found.sizes[k][j]) : 0;
      });
      sum += shares.asDiagonal() * residual;
    });
    out.middleRows(first, count) = sum * diagonal_.cwiseInverse().asDiagonal();
  }
  if (common_ > 0) multiply(normals.leftCols(common_), Op::plain, of_common_, Op::plain, out, 1);
  return out;
}

}  // namespace lgm
