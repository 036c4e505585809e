#include "optimize/lbfgs.hpp"

#include "optimize/local_model.hpp"
#include "optimize/quasi_newton.hpp"

namespace lgm {
namespace {

Penalty penalty_at(const Problem& problem, const Point& point, const Record& memory) {
  return {problem.constraints, point, memory.group("multipliers"), memory.number("kappa")};
}

}  // namespace

State Lbfgs::evaluated(Point point, const Landscape& landscape) const {
  const bool needs_mean_curvature = is_predictive(problem_.loss.objective) || !problem_.loss.is_plain();
  State state{std::move(point)};
  state.at =
      landscape.evaluate({problem_.loss, {true, needs_mean_curvature, learns_theta_}, problem_.rows}, state.point);
  state.regularizer = problem_.regularizer(state.point);
  return state;
}

State Lbfgs::start(Point point, const Landscape& landscape) const {
  const Constraints& set = problem_.constraints;
  State state = evaluated(set.project(std::move(point)), landscape);
  if (!state.at.is_finite()) return state;
  Point better = state.point;
  if (problem_.loss.objective == Objective::surrogate && better.family != Family::point) {
    // R = 0 is a saddle, and a posterior's R is close to it. Start where a'Va is about a third.
    const Matrix& b = state.at.mean_curvature;
    const double sd = std::sqrt(0.3 * state.at.rows / (b.cols() == 1 ? b.sum() : b.trace()));
    better.root = better.family == Family::full ? Matrix(sd * Matrix::Identity(better.size(), better.size()))
                                                : Matrix::Constant(better.size(), 1, sd);
  } else if (better.family == Family::diagonal && !is_predictive(problem_.loss.objective)) {
    better.root = (problem_.eta * state.at.curvature.col(0).array().max(0) + 1).rsqrt();  // Mean field's fixed point.
  }
  if (better.root != state.point.root) {
    State trial = evaluated(set.project(std::move(better)), landscape);
    if (trial.objective() < state.objective() ||
        (problem_.loss.objective == Objective::surrogate && trial.at.is_finite())) {
      state = std::move(trial);
    }
  }
  state.memory.set("kappa", 30 / problem_.eta).set("violation", kInfinity).set_group("multipliers", {});
  aim(state, landscape);
  return state;
}

void Lbfgs::aim(State& state, const Landscape& landscape, const Vector& change) const {
  const Penalty penalty = penalty_at(problem_, state.point, state.memory);
  const LocalModel model(problem_, state.point, state.at, penalty);
  const Index of_q = model.gradient().size();
  const Index of_theta = state.at.theta_gradient.size();
  Vector gradient = joined(model.gradient(), state.at.theta_gradient);
  Freedom freedom;
  if (learns_theta_) {
    freedom = landscape.freedom(state.point.theta, problem_.loss.objective);
    Vector downhill = -gradient.tail(of_theta);
    keep_feasible(freedom, state.point.theta, downhill);
    gradient.tail(of_theta) = -downhill;
  }
  CurvaturePairs pairs(state.memory);
  if (change.size() > 0) pairs.add(change, gradient - state.memory.vector("gradient"));
  // The loss curves in a hyperparameter by about one nat a row, per scale squared.
  const Vector theta_compliance = freedom.scale.cwiseAbs2() * (2 / state.at.rows);
  Vector direction = pairs.direction(gradient, [&](const Vector& along) {
    return joined(model.precondition(along.head(of_q)), theta_compliance.cwiseProduct(along.tail(of_theta)));
  });
  keep_feasible(freedom, state.point.theta, direction.tail(of_theta));
  state.remaining = std::abs(gradient.dot(direction)) / 2;
  state.memory.set_vector("gradient", gradient).set_vector("direction", direction).set("penalty", penalty.value);
}

Progress Lbfgs::descend(State& state, const Landscape& landscape) const {
  // With only the diagonal of the curvature, the estimate of what is left runs low along correlated features.
  const double tolerance = problem_.tolerance * (state.at.curvature.cols() < state.point.size() ? 1e-3 : 1);
  if (state.remaining < 1e-3 * tolerance) return Progress::converged;
  const Point& from = state.point;
  const Vector direction = state.memory.vector("direction");
  const Vector theta_direction = direction.tail(state.at.theta_gradient.size());
  const Freedom freedom = learns_theta_ ? landscape.freedom(from.theta, problem_.loss.objective) : Freedom();
  const double before = state.objective() + state.memory.number("penalty");
  State trial;
  Vector change;
  const auto value_at = [&](double step) {
    change = step * direction;
    Point point = from;
    point.mean += change.head(from.size());
    point.root.reshaped() += change.segment(from.size(), from.root.size());
    if (learns_theta_) {
      point.theta = freedom.clip(from.theta + step * theta_direction);
      change.tail(from.theta.size()) = point.theta - from.theta;
    }
    trial = evaluated(std::move(point), landscape);
    return trial.objective() + penalty_at(problem_, trial.point, state.memory).value;
  };
  const double slope = direction.dot(state.memory.vector("gradient"));
  if (!line_search(before, slope, state.noise(), trusted_step(freedom, theta_direction), value_at)) {
    CurvaturePairs pairs(state.memory);
    const Progress verdict = without_progress(state, problem_.tolerance);
    if (pairs.empty() || verdict == Progress::converged) return verdict;
    pairs.clear();
    aim(state, landscape);
    return descend(state, landscape);
  }
  trial.memory = std::move(state.memory);
  state = std::move(trial);
  aim(state, landscape, change);
  return judge_step(state, before - state.memory.number("penalty"), tolerance);
}

Progress Lbfgs::tighten(State& state, const Landscape& landscape, Progress inner) const {
  constexpr double kFeasible = 1e-5;
  Record& memory = state.memory;
  Penalty penalty = penalty_at(problem_, state.point, memory);
  if (penalty.violation < kFeasible || memory.number("kappa") > 1e10 / problem_.eta) {
    const double remaining = state.remaining;
    state = evaluated(problem_.constraints.project(state.point), landscape);
    state.remaining = remaining;
    return penalty.violation < kFeasible ? inner : Progress::stalled;
  }
  if (penalty.violation > memory.number("violation") / 4) {
    memory.set("kappa", 4 * memory.number("kappa"));
    CurvaturePairs(memory).clear();
  }
  memory.set("violation", penalty.violation).set_group("multipliers", std::move(penalty.updated));
  memory.erase("least_remaining");
  aim(state, landscape);
  return Progress::moving;
}

Progress Lbfgs::step(State& state, const Landscape& landscape) const {
  const Progress progress = descend(state, landscape);
  return progress == Progress::moving || !problem_.constraints.any() ? progress : tighten(state, landscape, progress);
}

}  // namespace lgm
