#include "optimize/held_out.hpp"

namespace lgm {
namespace {

constexpr Index kPatience = 25;

Problem on_fitting_rows(Problem problem) {
  problem.rows = RowSet::fitting;
  problem.tolerance = 1e-2 / problem.eta;
  return problem;
}

}  // namespace

HeldOut::HeldOut(Problem problem) : problem_(on_fitting_rows(problem)), of_q_(problem_), of_both_(problem_, true) {}

State HeldOut::start(Point point, const Landscape& landscape) const { return of_q_.start(std::move(point), landscape); }

Progress HeldOut::step(State& state, const Landscape& landscape) const {
  const bool moves_theta = state.memory.has("search");
  Record search = moves_theta ? state.memory.group("search") : Record();
  const bool is_moving = (moves_theta ? of_both_ : of_q_).step(state, landscape) == Progress::moving;
  if (is_moving && !moves_theta) return Progress::moving;

  // The verdict is on the predictive risk, whatever stands in for it in training.
  const Evaluation at = landscape.evaluate({{Objective::direct}, {}, RowSet::validation}, state.point);
  const double score = at.loss / at.rows;
  if (!moves_theta) {
    // The margin is about the standard error of a difference between two such scores.
    search.set_group("chosen", state.point.save()).set("to_beat", score - 0.3 / std::sqrt(at.rows));
    search.set("least", kInfinity).set("idle_steps", Index{0});
    state = of_both_.start(std::move(state.point), landscape);
  } else {
    if (score < search.number("to_beat")) search.set_group("chosen", state.point.save()).set("to_beat", score);
    const bool gained = score < search.number("least") - 1e-3;
    if (gained) search.set("least", score);
    search.set("idle_steps", gained ? 0 : search.integer("idle_steps") + 1);
    if (!is_moving || search.integer("idle_steps") >= kPatience) {
      state.point = Point::load(search.group("chosen"));
      state.at = landscape.evaluate({problem_.loss, {}, problem_.rows}, state.point);
      state.regularizer = problem_.regularizer(state.point);
      return Progress::converged;
    }
  }
  state.memory.set_group("search", std::move(search));
  return Progress::moving;
}

}  // namespace lgm
