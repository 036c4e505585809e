#include "optimize/natural_gradient.hpp"

#include "core/linalg.hpp"

namespace lgm {
namespace {

constexpr double kShortestShare = 1e-9;

Matrix plus_identity(Matrix matrix, double multiple) {
  matrix.diagonal().array() += multiple;
  return matrix;
}

/// The minimum of the quadratic with this Hessian and its minimum at `newton`, over the ball: (S + tau I)^-1 S newton.
/// Scaling the mean instead would stall far from the optimum.
Vector minimum_in_ball(const Matrix& hessian, const Vector& newton, double radius) {
  const Spectrum spectrum = symmetric_spectrum(hessian);
  const Eigen::ArrayXd values = spectrum.values;
  const Eigen::ArrayXd pull = values * (spectrum.vectors.transpose() * newton).array();
  double low = 0;
  double high = pull.matrix().norm() / radius;
  for (int halving = 0; halving < 200; ++halving) {
    const double tau = (low + high) / 2;
    ((pull / (values + tau)).matrix().norm() > radius ? low : high) = tau;
  }
  return spectrum.vectors * (pull / (values + high)).matrix();
}

/// The point a share `step` of the way to the aim.
std::optional<Point> towards_aim(const State& state, double step) {
  Point point = state.point;
  point.mean += step * state.memory.vector("mean_step");
  if (point.family == Family::point) return point;
  const Matrix& ratio = state.memory.matrix("precision_ratio");
  if (point.family == Family::diagonal) {
    point.root.array() /= (1 - step + step * ratio.array()).sqrt();
    return point;
  }
  auto lower = cholesky(plus_identity(step * ratio, 1 - step));
  if (!lower) return std::nullopt;
  multiply_triangular(Side::right, invert_lower(std::move(*lower)), Triangle::lower, Op::transposed, point.root);
  return point;
}

}  // namespace

State NaturalGradient::evaluated(Point point, const Landscape& landscape, bool with_theta_gradient) const {
  State state{std::move(point)};
  state.at = landscape.evaluate(
      {problem_.loss, {.q_gradient = true, .theta_gradient = with_theta_gradient}, problem_.rows}, state.point);
  state.regularizer = problem_.regularizer(state.point);
  return state;
}

void NaturalGradient::aim(State& state) const {
  const Point& point = state.point;
  const Constraints& set = problem_.constraints;
  const double prior = 1 / problem_.eta;
  Matrix hessian = plus_identity(state.at.curvature, prior);
  Matrix precision = problem_.eta * hessian;
  auto lower = cholesky(hessian);
  if (!lower) {
    // Far from the optimum of a loss that is not convex. Where it curves down, V may widen to the prior's, and the
    // mean moves as if it curved up as much. The floor is the rounding of G.
    const Spectrum spectrum = symmetric_spectrum(state.at.curvature);
    const double floor = 1e-14 * spectrum.values.cwiseAbs().maxCoeff();
    precision = plus_identity(problem_.eta * spectrum.with_values(spectrum.values.cwiseMax(floor)), 1);
    hessian = plus_identity(spectrum.with_values(spectrum.values.cwiseAbs().cwiseMax(floor)), prior);
    lower = cholesky(hessian);
  }
  const Vector gradient = state.at.gradient + prior * point.mean;
  Vector step = lower ? Vector(-solve_from_cholesky(*lower, gradient)) : -gradient / hessian.trace();
  if ((point.mean + step).norm() > set.max_mean_norm) {
    step = minimum_in_ball(hessian, point.mean + step, set.max_mean_norm) - point.mean;
  }
  state.remaining = std::abs(gradient.dot(step) + step.dot(hessian * step) / 2);
  state.memory.set_vector("mean_step", step);
  if (point.family == Family::point) return;

  const auto clip = [&](const Vector& values) -> Vector {
    return values.cwiseMax(1 / set.max_eigenvalue).cwiseMin(1 / set.min_eigenvalue);
  };
  Matrix ratio;  // R'PR: the aim's precision, in the coordinates in which the present one is I.
  if (point.family == Family::diagonal) {
    ratio = clip(precision.diagonal()).cwiseProduct(point.variances());
    state.remaining += (ratio.array() - 1).square().sum() * prior / 4;
  } else {
    if (set.bound_eigenvalues()) {
      const Spectrum spectrum = symmetric_spectrum(precision);
      precision = spectrum.with_values(clip(spectrum.values));
    }
    ratio = congruence(point.root, precision);
    state.remaining += plus_identity(ratio, -1).squaredNorm() * prior / 4;
  }
  state.memory.set_matrix("precision_ratio", std::move(ratio));
}

State NaturalGradient::start(Point point, const Landscape& landscape) const {
  State state = evaluated(problem_.constraints.project(std::move(point)), landscape, false);
  if (state.at.is_finite()) aim(state);
  state.memory.set("step", 1.0);
  return state;
}

Progress NaturalGradient::step(State& state, const Landscape& landscape) const {
  const double before = state.objective();
  for (double step = state.memory.number("step"); step > kShortestShare; step /= 2) {
    std::optional<Point> point = towards_aim(state, step);
    if (!point) continue;
    State trial = evaluated(std::move(*point), landscape, with_theta_gradient_);
    if (!(trial.objective() <= before + state.noise())) {
      if (step * state.remaining < state.noise()) break;
      continue;
    }
    trial.memory = std::move(state.memory);
    aim(trial);
    // A step that leaves more to gain than it found has overshot, even if F did not rise.
    const bool overshot = trial.remaining > state.remaining && before - trial.objective() < step * state.remaining / 4;
    trial.memory.set("step", overshot ? step / 2 : std::min(1.0, 2 * step));
    state = std::move(trial);
    return judge_step(state, before, problem_.tolerance);
  }
  return without_progress(state, problem_.tolerance);
}

}  // namespace lgm
