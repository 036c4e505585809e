#include "optimize/minibatch_state.hpp"

#include "core/linalg.hpp"
#include "core/tiles.hpp"

namespace lgm {
namespace {

constexpr struct {
  double theta = 0.14;       ///< In units of each hyperparameter's scale.
  double local_share = 0.5;  ///< Scales that step for an inducing input, whose gradient comes from few rows.
  double factor = 0.25;      ///< In units of sqrt(rows) / M; see `step_factor`.
  double mean = 16;          ///< In units of the batch's share of the rows.
  double most_mean = 0.8;    ///< The largest fraction of Newton's step that the mean takes.
  /// At first the mean takes longer steps, early_mean / (steps + delay), since it is still far from its optimum.
  double early_mean = 4;
  Index delay = 8;
  Index delay_under_direct = 24;
} kStep;

/// Takes Adam's step in the factor R of V. With CC' the Hessian in the mean, write R = C^-T S. Then |S|^2 is the sum
/// over the rows of their share of variance that comes from V, so entries of S have the natural size sqrt(rows) / M
/// whatever the data.
void step_factor(MinibatchState& state, const Evaluation& at, const std::vector<Matrix>& inverse_factors, double eta,
                 double rate) {
  Matrix& cov_factor = state.point.cov_factor;
  Matrix gradient = in_tiles(at.curvature.dense());
  for (Index k = 0; k < state.point.blocks(); ++k) {
    auto block = block_of(gradient, k);
    block.diagonal().array() += 1 / eta;
    multiply_triangular(Side::right, block_of(cov_factor, k), Triangle::upper, Op::plain, block);
    block.diagonal() -= (eta * block_of(cov_factor, k).diagonal()).cwiseInverse();
    multiply_into_triangle(inverse_factors[k], Op::plain, Triangle::upper, block);
    block.triangularView<Eigen::StrictlyLower>().setZero();
  }
  Matrix change = state.of_factor.direction(gradient, state.steps);
  Matrix floors(cov_factor.rows(), state.point.blocks());
  for (Index k = 0; k < floors.cols(); ++k) {
    multiply_into_triangle(inverse_factors[k], Op::transposed, Triangle::upper, block_of(change, k));
    floors.col(k) = block_of(cov_factor, k).diagonal() / 2;
  }
  const double length = rate * kStep.factor * std::sqrt(at.rows / static_cast<double>(floors.cols())) /
                        static_cast<double>(cov_factor.rows());
  assign_in_tiles(cov_factor, cov_factor + length * change);
  for (Index k = 0; k < floors.cols(); ++k)
    block_of(cov_factor, k).diagonal() = block_of(cov_factor, k).diagonal().cwiseMax(floors.col(k));
}

/// Adds `ridge` to each block's diagonal, and returns the inverse of each one's Cholesky factor, as far as they exist.
std::vector<Matrix> inverse_factors_of(Matrix& blocks, double ridge) {
  std::vector<Matrix> inverses;
  for (Index k = 0; k < count_blocks(blocks); ++k) {
    block_of(blocks, k).diagonal().array() += ridge;
    if (auto factor = cholesky(in_tiles(block_of(blocks, k)))) inverses.push_back(invert_lower(std::move(*factor)));
  }
  return inverses;
}

}  // namespace

MinibatchState MinibatchState::from(Point start, const Evaluation& at, double eta) {
  MinibatchState state{std::move(start), at.curvature_in_mean().dense()};
  for (Index k = 0; k < state.point.blocks(); ++k) block_of(state.hessian, k).diagonal().array() += 1 / eta;
  state.point.cov_factor = with_blocks_changed(std::move(state.point.cov_factor), [](Matrix factor) -> Matrix {
    factor = upper_factor(std::move(factor));
    return factor * factor.diagonal().cwiseSign().asDiagonal();
  });
  return state;
}

double MinibatchState::step(const Problem& problem, const Batch& batch, bool is_rough, double rate,
                            ObjectiveFunction& function) {
  const bool is_direct = is_predictive(problem.loss.objective);
  const double prior = 1 / problem.eta;
  const Evaluation at =
      function.evaluate({problem.loss, Output::all_gradients, problem.rows, batch, is_direct, prior, is_rough}, point);
  if (!std::isfinite(at.loss)) return kInfinity;
  ++steps;

  // The batch's curvature enters the running Hessian with the same weight as its gradient enters the step, so the step
  // cannot overshoot that batch's optimum.
  const double settled = rate * std::min(kStep.most_mean, kStep.mean * static_cast<double>(batch.rows) / at.rows);
  const double share = std::max(
      settled, std::min(rate, kStep.early_mean /
                                  static_cast<double>(steps + (is_direct ? kStep.delay_under_direct : kStep.delay))));
  Matrix blend = in_tiles((1 - share) * hessian + share * at.curvature_in_mean().dense());
  if (const std::vector<Matrix> inverses = inverse_factors_of(blend, share * prior);
      std::ssize(inverses) == point.blocks()) {
    hessian = std::move(blend);
    const Index size = point.block_size();
    Vector newton = problem.centred(at.gradient + prior * point.mean, point.blocks());
    for (Index k = 0; k < point.blocks(); ++k) {
      newton.segment(k * size, size) = inverses[k].transpose() * (inverses[k] * newton.segment(k * size, size)).eval();
      if (!is_direct) block_of(point.cov_factor, k) = transposed(inverses[k], std::sqrt(prior));
    }
    point.mean -= share * problem.centred(std::move(newton), point.blocks());
    if (is_direct) step_factor(*this, at, inverses, problem.eta, rate);
  }

  ParameterBounds bounds = function.bounds(point.theta, problem.loss.objective);
  const Vector gradient = at.theta_gradient.cwiseProduct(bounds.scale);
  Vector direction = of_theta.direction(gradient, steps);
  if (!theta_covariance) theta_covariance.emplace();
  decorrelate(gradient, of_theta, steps, *theta_covariance, direction.head(direction.size() - bounds.local));
  bounds.scale.tail(bounds.local) *= kStep.local_share;
  const Vector theta = bounds.clip(point.theta + rate * kStep.theta * bounds.scale.cwiseProduct(direction));
  point.mean =
      function.transport({CovarianceForm::point, point.mean, Matrix(point.size(), 0), point.theta}, theta).mean;
  point.theta = theta;
  return at.loss;
}

}  // namespace lgm
