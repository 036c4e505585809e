#include "optimize/minibatch_state.hpp"

#include "core/linalg.hpp"
#include "core/simd.hpp"

namespace lgm {
namespace {

constexpr struct {
  double theta = 0.14;        ///< In units of each hyperparameter's scale.
  double local_share = 0.25;  ///< Scales that step for an inducing input, whose gradient comes from few rows.
  double factor = 0.15;       ///< In units of sqrt(rows) / M; see `step_factor`.
  double mean = 8;            ///< In units of the batch's share of the rows.
  double most_mean = 0.5;     ///< The largest fraction of Newton's step that the mean takes.
  /// At first the mean takes longer steps, early_mean / (steps + delay), since it is still far from its optimum.
  double early_mean = 4;
  Index delay = 8;
  Index delay_under_direct = 24;
} kStep;
constexpr double kAdamDecay = 0.9;  // Of both moments.
constexpr double kAdamEpsilon = 1e-8;

/// Takes Adam's step in the factor R of V. With CC' the Hessian in the mean, write R = C^-T S. Then |S|^2 is the sum
/// over the rows of their share of variance that comes from V, so entries of S have the natural size sqrt(rows) / M
/// whatever the data.
void step_factor(MinibatchState& state, const Evaluation& at, const Matrix& inverse_factor, double eta, double rate) {
  Matrix& cov_factor = state.point.cov_factor;
  Matrix gradient = at.curvature.dense();
  gradient.diagonal().array() += 1 / eta;
  multiply_triangular(Side::right, cov_factor, Triangle::upper, Op::plain, gradient);
  gradient.diagonal() -= (eta * cov_factor.diagonal()).cwiseInverse();
  multiply_into_triangle(inverse_factor, Op::plain, Triangle::upper, gradient);
  gradient.triangularView<Eigen::StrictlyLower>().setZero();
  Matrix change = state.of_factor.direction(gradient, state.steps);
  multiply_into_triangle(inverse_factor, Op::transposed, Triangle::upper, change);
  const Vector floor = cov_factor.diagonal() / 2;
  cov_factor += rate * kStep.factor * std::sqrt(at.rows) / static_cast<double>(cov_factor.rows()) * change;
  cov_factor.diagonal() = cov_factor.diagonal().cwiseMax(floor);
}

}  // namespace

Matrix Moments::direction(const Matrix& gradient, Index count) {
  if (count == 1) first = second = Matrix::Zero(gradient.rows(), gradient.cols());
  const double share = (1 - kAdamDecay) / (1 - std::pow(kAdamDecay, count));
  Matrix result(gradient.rows(), gradient.cols());
  simd::each(gradient.size(),
             [=, g = gradient.data(), m = first.data(), v = second.data(), out = result.data()](Index i) {
               m[i] += share * (g[i] - m[i]);
               v[i] += share * (square(g[i]) - v[i]);
               out[i] = -m[i] / (std::sqrt(v[i]) + kAdamEpsilon);
             });
  return result;
}

MinibatchState MinibatchState::from(Point start, const Evaluation& at, double eta) {
  MinibatchState state{std::move(start), at.curvature_in_mean().dense()};
  state.hessian.diagonal().array() += 1 / eta;
  Matrix& cov_factor = state.point.cov_factor;
  cov_factor = upper_factor(std::move(cov_factor));
  cov_factor = cov_factor * cov_factor.diagonal().cwiseSign().eval().asDiagonal();
  return state;
}

double MinibatchState::step(const Problem& problem, const Batch& batch, double rate, ObjectiveFunction& function) {
  const bool is_direct = is_predictive(problem.loss.objective);
  const double prior = 1 / problem.eta;
  const Evaluation at =
      function.evaluate({problem.loss, Output::all_gradients, problem.rows, batch, is_direct, prior}, point);
  if (!at.is_finite()) return kInfinity;
  ++steps;

  // The batch's curvature enters the running Hessian with the same weight as its gradient enters the step, so the step
  // cannot overshoot that batch's optimum.
  const double settled = rate * std::min(kStep.most_mean, kStep.mean * static_cast<double>(batch.rows) / at.rows);
  const double share = std::max(
      settled, std::min(rate, kStep.early_mean /
                                  static_cast<double>(steps + (is_direct ? kStep.delay_under_direct : kStep.delay))));
  Matrix blend = (1 - share) * hessian + share * at.curvature_in_mean().dense();
  blend.diagonal().array() += share * prior;
  if (auto factor = cholesky(blend)) {
    hessian = std::move(blend);
    point.mean -= share * solve_from_cholesky(*factor, at.gradient + prior * point.mean);
    const Matrix inverse = invert_lower(std::move(*factor));
    if (is_direct) {
      step_factor(*this, at, inverse, problem.eta, rate);
    } else {
      point.cov_factor = std::sqrt(prior) * inverse.transpose();
    }
  }

  ParameterBounds bounds = function.bounds(point.theta, problem.loss.objective);
  bounds.scale.tail(bounds.local) *= kStep.local_share;
  const Vector direction = of_theta.direction(at.theta_gradient.cwiseProduct(bounds.scale), steps);
  const Vector theta = bounds.clip(point.theta + rate * kStep.theta * bounds.scale.cwiseProduct(direction));
  point.mean = function.transport(point, theta).mean;
  point.theta = theta;
  return at.loss;
}

}  // namespace lgm
