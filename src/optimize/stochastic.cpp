#include "optimize/stochastic.hpp"

#include <optional>

#include "optimize/batch_step.hpp"
#include "optimize/natural_gradient.hpp"

namespace lgm {
namespace {

constexpr Index kWarmUpSteps = 16;
constexpr Index kFirstReview = 64;
constexpr Index kMostSlowdowns = 4;
constexpr double kSteadySteps = 200;  // After these, the rate falls like 1 / sqrt(steps).
constexpr double kAveraging = 12;     // Step k weighs k^12 in the mean: about the last tenth counts.

/// The root's work in a step equals that of 2 M to 4 M rows. The first steps are long ones, and need less accuracy.
Index batch_rows(Index weights, Index steps) {
  return std::max<Index>(1024, (steps <= kWarmUpSteps ? 2 : 8) * weights);
}

/// For one iteration. Adam scales each entry of the gradient up to a full step, however small it is, so rounding that
/// is harmless to the loss can still steer theta. The first batch is evaluated twice, to see if the rest need double.
Landscape audited(const Landscape& landscape) {
  constexpr double kMostDisagreement = 1e-2;  // The mean relative error of an entry.
  Landscape result = landscape;
  result.evaluate = [&landscape, needs_double = std::optional<bool>()](Query query, const Point& point) mutable {
    query.needs_double = needs_double.value_or(false);
    Evaluation found = landscape.evaluate(query, point);
    if (needs_double || found.rounding == 0) return found;
    query.needs_double = true;
    Evaluation exact = landscape.evaluate(query, point);
    const Eigen::ArrayXd error = (found.theta_gradient - exact.theta_gradient).cwiseAbs();
    const double disagreement = (error / (exact.theta_gradient.array().abs() + error + 1e-300)).mean();
    needs_double = !(disagreement < kMostDisagreement);
    return exact;
  };
  return result;
}

void move_towards(Point& mean, const Point& latest, double share) {
  mean.mean += share * (latest.mean - mean.mean);
  mean.root += share * (latest.root - mean.root);
  mean.theta += share * (latest.theta - mean.theta);
}

}  // namespace

State Stochastic::fitted_to(const Batch& batch, Point point, const Landscape& landscape) const {
  const Landscape on_batch{[&](Query query, const Point& at) {
    query.batch = batch;
    return landscape.evaluate(query, at);
  }};
  Problem problem = problem_;
  problem.eta *= std::min(1.0, static_cast<double>(batch.rows) / static_cast<double>(training_rows_));
  problem.tolerance = 0.01 * static_cast<double>(training_rows_);
  const NaturalGradient solver(problem);
  State state = solver.start(std::move(point), on_batch);
  for (bool moving = state.at.is_finite(); moving;) moving = solver.step(state, on_batch) == Progress::moving;
  return state;
}

State Stochastic::start(Point point, const Landscape& landscape) const {
  const Batch batch{batch_rows(point.size(), kFirstReview)};
  State state{std::move(point)};
  if (is_predictive(problem_.loss.objective)) {
    state.at = landscape.evaluate({problem_.loss, {true, true}, problem_.rows, batch}, state.point);
  } else {
    state = fitted_to(batch, std::move(state.point), landscape);
  }
  if (!state.at.is_finite()) return state;
  const Walker walker = Walker::from(std::move(state.point), state.at, problem_.eta);
  Record memory;
  memory.set_group("walker", walker.save()).set("steps", Index{0}).set("slowdowns", Index{0});
  memory.set_group("best", walker.point.save()).set("best_score", kInfinity).set("best_steps", Index{0});
  memory.set("next_review", kFirstReview);
  return {walker.point, {state.at.loss, state.at.rows}, state.regularizer, kInfinity, std::move(memory)};
}

void Stochastic::walk(State& state, const Landscape& landscape) const {
  Record& memory = state.memory;
  Problem problem = problem_;
  if (memory.has("last_step")) problem.rows = RowSet::training;
  Walker walker = Walker::load(memory.group("walker"));
  Index steps = memory.integer("steps");
  const Index count = std::clamp<Index>(steps / 10, 8, 32);
  const Landscape checked = audited(landscape);
  double loss = 0;
  for (Index k = 0; k < count; ++k) {
    const auto age = static_cast<double>(++steps);
    const double rate = std::min(1.0, age / 4) / std::sqrt(1 + age / kSteadySteps) /
                        std::exp2(static_cast<double>(memory.integer("slowdowns")));
    const double found = walker.step(problem, {batch_rows(walker.point.size(), steps), steps}, rate, checked);
    if (!std::isfinite(found)) {
      walker = {state.point, std::move(walker.hessian)};
      memory.set("slowdowns", memory.integer("slowdowns") + 1);
    }
    loss += std::isfinite(found) ? found : state.at.loss;
    move_towards(state.point, walker.point, (kAveraging + 1) / (kAveraging + age));
  }
  memory.set_group("walker", walker.save()).set("steps", steps);
  state.at.loss = loss / static_cast<double>(count);
  state.regularizer = problem_.regularizer(state.point);
}

bool Stochastic::review(State& state, const Landscape& landscape) const {
  Record& memory = state.memory;
  const Index steps = memory.integer("steps");
  // Reviews that are much less than a pass apart take a plateau for the end.
  const Index steps_in_pass = training_rows_ / batch_rows(state.point.size(), steps);
  memory.set("next_review", steps + std::max(std::clamp<Index>(steps_in_pass, 32, 256), steps / 5));
  const Evaluation at = landscape.evaluate({problem_.loss, {}, RowSet::validation}, state.point);
  // Rows that are trained on stand for the objective, and rows that are held out for the risk.
  const double penalty = problem_.rows == RowSet::fitting ? 0 : state.regularizer / state.at.rows;
  const double score = at.rows > 0 ? at.loss / at.rows + penalty : kInfinity;
  if (!memory.has("first_score")) memory.set("first_score", score);
  const double gain = memory.number("best_score") - score;
  if (gain > 0) memory.set_group("best", state.point.save()).set("best_score", score).set("best_steps", steps);
  // A fifth more work must pay a thousandth of a nat a row, and a hundredth of all that was gained.
  const double wanted = problem_.tolerance * std::max(10.0, 100 * (memory.number("first_score") - score));
  if (!(gain > wanted)) memory.set("slowdowns", memory.integer("slowdowns") + 1);
  return memory.integer("slowdowns") < kMostSlowdowns;
}

Progress Stochastic::step(State& state, const Landscape& landscape) const {
  walk(state, landscape);
  Record& memory = state.memory;
  const Index steps = memory.integer("steps");
  if (only_warms_up_) return steps < kWarmUpSteps ? Progress::moving : Progress::converged;
  if (memory.has("last_step")) {
    if (steps < memory.integer("last_step")) return Progress::moving;
    state.at = landscape.evaluate({problem_.loss}, state.point);
    return state.at.is_finite() ? Progress::converged : Progress::stalled;
  }
  if (steps < memory.integer("next_review") || review(state, landscape)) return Progress::moving;

  state.point = Point::load(memory.group("best"));
  state.regularizer = problem_.regularizer(state.point);
  if (problem_.rows == RowSet::training) return Progress::converged;
  const Index best_steps = memory.integer("best_steps");
  memory.set_group("walker", Walker{state.point, Walker::load(memory.group("walker")).hessian}.save());
  memory.set("steps", best_steps).set("last_step", best_steps + best_steps / 5).set("slowdowns", Index{2});
  return Progress::moving;
}

}  // namespace lgm
