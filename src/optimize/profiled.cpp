#include "optimize/profiled.hpp"

#include "optimize/natural_gradient.hpp"
#include "optimize/quasi_newton.hpp"

namespace lgm {

State Profiled::solved(Point point, const Landscape& landscape, double tolerance) const {
  constexpr int kMostInnerSteps = 100;
  Problem inner = problem_;
  inner.tolerance = tolerance;
  const NaturalGradient solver(inner, true);
  State state = solver.start(std::move(point), landscape);
  if (!state.at.is_finite()) return state;
  for (int count = 0; count < kMostInnerSteps && solver.step(state, landscape) == Progress::moving;) ++count;
  if (state.at.theta_gradient.size() == 0) {  // No step was taken.
    state.at =
        landscape.evaluate({problem_.loss, {.q_gradient = true, .theta_gradient = true}, problem_.rows}, state.point);
  }
  state.memory = Record();
  return state;
}

void Profiled::aim(State& state, const Freedom& freedom, const Vector& change) const {
  Vector downhill = -state.at.theta_gradient;
  keep_feasible(freedom, state.point.theta, downhill);
  CurvaturePairs pairs(state.memory);
  if (change.size() > 0) pairs.add(change, -downhill - state.memory.vector("gradient"));
  const auto by_scale = [&](const Vector& along) -> Vector { return freedom.scale.cwiseAbs2().cwiseProduct(along); };
  Vector direction = pairs.direction(-downhill, by_scale);
  const double steepest = freedom.scale.cwiseProduct(downhill).cwiseAbs().maxCoeff();
  if (pairs.empty()) direction /= std::max(steepest, 1.0);
  keep_feasible(freedom, state.point.theta, direction);
  // The pairs can overstate the curvature in a direction that they have not tried, so the gradient must be small too.
  state.remaining =
      std::max(std::abs(downhill.dot(direction)) / 2, std::min(square(steepest) / 100, 2 * problem_.tolerance));
  state.memory.set_vector("gradient", -downhill).set_vector("direction", direction);
}

State Profiled::start(Point point, const Landscape& landscape) const {
  State state = solved(std::move(point), landscape, 1e-2);
  if (!state.at.is_finite()) return state;
  aim(state, landscape.freedom(state.point.theta, problem_.loss.objective));
  state.memory.set_vector("recent", Vector());
  return state;
}

bool Profiled::has_flattened(State& state) const {
  constexpr Index kWindow = 10;
  const auto earlier = state.memory.vector("recent");
  const Vector recent = joined(earlier.tail(std::min(earlier.size(), kWindow)), Vector::Constant(1, state.objective()));
  state.memory.set_vector("recent", recent);
  return recent.size() > kWindow && recent[0] - state.objective() < problem_.tolerance * state.at.rows;
}

Progress Profiled::step(State& state, const Landscape& landscape) const {
  const Freedom freedom = landscape.freedom(state.point.theta, problem_.loss.objective);
  const Vector direction = state.memory.vector("direction");
  const double before = state.objective();
  const double accuracy = std::min(1e-3 * std::max(state.remaining, problem_.tolerance), 1e-2);
  State trial;
  const auto value_at = [&](double step) {
    trial =
        solved(landscape.moved(state.point, freedom.clip(state.point.theta + step * direction)), landscape, accuracy);
    return trial.objective();
  };
  const double slope = direction.dot(state.memory.vector("gradient"));
  if (!line_search(before, slope, state.noise(), trusted_step(freedom, direction), value_at)) {
    CurvaturePairs pairs(state.memory);
    if (pairs.empty()) return without_progress(state, until_flat_ ? kInfinity : 3 * problem_.tolerance);
    pairs.clear();
    aim(state, freedom);
    return step(state, landscape);
  }
  const Vector change = trial.point.theta - state.point.theta;
  trial.memory = std::move(state.memory);
  state = std::move(trial);
  aim(state, landscape.freedom(state.point.theta, problem_.loss.objective), change);
  if (until_flat_ && has_flattened(state)) return Progress::converged;
  const Progress progress = judge_step(state, before, problem_.tolerance);
  return progress == Progress::stalled ? without_progress(state, 3 * problem_.tolerance) : progress;
}

}  // namespace lgm
