#include "train/planned_course.hpp"

#include "core/linalg.hpp"
#include "model/conditioning.hpp"

namespace lgm {

Evaluator latent_evaluator(const Options& options, Passes& passes) {
  return [is_mixed = options.precision == "mixed", evaluate = passes.evaluator()](Query query, const Point& point) {
    query.allows_single = is_mixed && !query.needs_double && !query.wants.risks;
    if (query.wants.risks || point.family != Family::full || is_upper(point.root)) return evaluate(query, point);
    return evaluate(query, {point.family, point.mean, upper_root(point.root), point.theta});
  };
}

std::vector<Course::Stage> PlannedCourse::stages() const {
  std::vector<Stage> all;
  all.reserve(plan_.size());
  for (const lgm::Stage& stage : plan_) all.push_back({stage.name, stage.learns_theta});
  return all;
}

State PlannedCourse::started(const lgm::Stage& stage, const Point& point) const {
  State state = stage.optimizer->start(point.in_family(stage.family), landscape_of(stage));
  if (!std::isfinite(state.objective())) {
    throw std::runtime_error(
        "the objective is not finite where the optimiser starts. Check the offset and the "
        "starting values, and do not use --no-standardize on features of an extreme size.");
  }
  return state;
}

Landscape PlannedCourse::landscape_of(const lgm::Stage& stage) const {
  Landscape landscape = landscape_;
  landscape.evaluate = [this, &stage](Query query, const Point& point) {
    query.of_prior_rows = stage.on_prior_rows;
    return landscape_.evaluate(query, point);
  };
  return landscape;
}

Risks PlannedCourse::test_risks(const State& state) {
  return landscape_.evaluate({{}, {.risks = true}, RowSet::test}, state.point).risks;
}

LatentCourse::LatentCourse(const Model& model, const Vector& theta, Passes& passes)
    : PlannedCourse(passes.rows().for_prior ? certifiable_plan(model, theta, passes.rows().for_prior->blocks)
                                            : make_plan(model, theta, passes.rows().training.blocks),
                    {latent_evaluator(model.options(), passes),
                     [&model](const Vector& at, Objective objective) { return model.freedom(at, objective); },
                     [&model](const Point& point, const Vector& at) { return model.moved(point, at); }}),
      model_(model),
      passes_(passes) {}

std::string LatentCourse::warning(const State& state) const {
  if (model_.options().model != "glm" || state.at.curvature.cols() <= 1) return "";
  Matrix hessian = state.at.curvature_in_mean();
  hessian.diagonal().array() += 1 / model_.options().eta;
  return conditioning_warning(model_, state.point, hessian);
}

double LatentCourse::evidence(const State& state) const {
  return -state.objective() - state.at.rows * model_.observation(state.point).warp().log_scale();
}

double LatentCourse::seconds_to_polish(Index stage) const {
  if (!plan_[stage].learns_theta || plan_.back().learns_theta) return 0;
  // Natural gradient needs two passes, each cheaper than one with theta's gradient. L-BFGS needs many.
  return (is_predictive(final_problem(model_.options()).loss.objective) ? 10 : 1.5) * passes_.seconds_per_pass();
}

State LatentCourse::polished(const State& state, const std::function<bool()>& has_time) {
  const lgm::Stage stage = final_fit(model_);
  State result = started(stage, state.point);
  while (stage.optimizer->step(result, landscape_) == Progress::moving && has_time()) {
  }
  return result;
}

}  // namespace lgm
