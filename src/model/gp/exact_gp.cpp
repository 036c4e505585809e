#include "model/gp/exact_gp.hpp"

#include "core/linalg.hpp"
#include "core/tiles.hpp"
#include "model/gp/gram.hpp"
#include "model/gp/inducing.hpp"

namespace lgm {

ExactGp::ExactGp(const Kernel& kernel, const Matrix& x, const Vector& y, const Vector& weights,
                 std::optional<double> mean, double jitter)
    : kernel_(kernel), mean_(mean), jitter_(jitter) {
  const DistinctRows distinct(x);
  x_ = x(distinct.firsts, Eigen::indexing::all);
  y_ = weights_ = scatter_ = Vector::Zero(size());
  for (Index i = 0; i < x.rows(); ++i) {
    if (weights[i] == 0) continue;
    const Index k = distinct.of_row[i];
    const double gap = y[i] - y_[k];
    weights_[k] += weights[i];
    y_[k] += gap * (weights[i] / weights_[k]);
    scatter_[k] += weights[i] * gap * (y[i] - y_[k]);
  }
}

ExactGp ExactGp::thinned(Index count) const {
  ExactGp fewer = *this;
  if (count >= size()) return fewer;
  std::vector<Index> kept(count);
  for (Index k = 0; k < count; ++k) kept[k] = k * size() / count;
  fewer.x_ = x_(kept, Eigen::indexing::all);
  fewer.y_ = y_(kept);
  fewer.weights_ = weights_(kept);
  fewer.scatter_ = scatter_(kept);
  return fewer;
}

/// With C = K + noise / weights and alpha = C^-1 (y - mean), the gradient in C is (C^-1 - alpha alpha') / 2.
ExactGp::Fit ExactGp::at(const Vector& parameters, bool with_gradient) const {
  constexpr Index kWidth = 64;
  const Index n = size();
  const double noise = std::exp(parameters[0]);
  const ConstSpan of_kernel = entries(parameters).subspan(1);
  std::vector<Gram<double>> grams((n + kWidth - 1) / kWidth, Gram<double>(kernel_, of_kernel, with_gradient));
  Matrix covariance(n, n);
  each_tile(n, kWidth, [&](Index first, Index count) {
    covariance.block(first, first, n - first, count) =
        grams[first / kWidth].forward(x_.bottomRows(n - first), x_.middleRows(first, count)).leftCols(count);
  });
  const Vector noises = noise * weights_.cwiseInverse();
  covariance.diagonal() += noises;
  std::optional<Matrix> lower = cholesky(std::move(covariance));
  if (!lower) return {};

  Matrix sides(n, 2);
  sides << y_, Vector::Ones(n);
  const Matrix solved = solve_from_cholesky(*lower, std::move(sides));
  Fit fit{.mean = mean_.value_or(solved.col(0).sum() / solved.col(1).sum())};
  const Vector alpha = solved.col(0) - fit.mean * solved.col(1);
  const double rows = weights_.sum();
  const double repeats = rows - static_cast<double>(n);
  const double signal = rows * kernel_.total_variance(of_kernel) / noise;
  const double of_noise = (scatter_.sum() / noise + jitter_ * signal) / 2;
  const double loss = (alpha.dot((y_.array() - fit.mean).matrix()) + weights_.array().log().sum() +
                       repeats * parameters[0] + rows * kLogTwoPi) /
                          2 +
                      lower->diagonal().array().log().sum() + of_noise;
  if (!std::isfinite(loss)) return {};
  fit.loss = loss;
  fit.rounding = 1e-16 * signal + 1e-12 * rows;
  if (!with_gradient) return fit;

  // The lower triangle stands for both, so the factor 1/2 remains only in the tiles on the diagonal.
  Matrix slopes = invert_from_cholesky(std::move(*lower));
  fit.gradient.resize(parameters.size());
  fit.gradient[0] = ((slopes.diagonal() - alpha.cwiseAbs2()).dot(noises) + repeats) / 2 - of_noise;
  Matrix by_tile = Matrix::Zero(kernel_.size, std::ssize(grams));
  each_tile(n, kWidth, [&](Index first, Index count) {
    const Vector zeros = Vector::Zero(n - first);
    for (Index j = first; j < first + count; ++j) slopes.col(j).tail(n - first) -= alpha[j] * alpha.tail(n - first);
    slopes.block(first, first, count, count) /= 2;
    Matrix unused = Matrix::Zero(count, x_.cols());
    auto sums = by_tile.col(first / kWidth);
    grams[first / kWidth].backward(
        [&](Index j) -> const double* { return j < count ? &slopes(first, first + j) : zeros.data(); }, entries(sums),
        unused);
  });
  fit.gradient.tail(kernel_.size) = by_tile.rowwise().sum();
  for (Index t = 0; t < std::ssize(kernel_.terms); ++t)
    fit.gradient[1 + t] += jitter_ * rows * std::exp(of_kernel[t]) / (2 * noise);
  return fit.gradient.allFinite() ? fit : Fit();
}

}  // namespace lgm
