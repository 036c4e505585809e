#include "train/optimizer_schedule.hpp"

#include "model/additive/summary.hpp"
#include "model/conditioning.hpp"
#include "store/additive_run.hpp"
#include "train/plan.hpp"

namespace lgm {

State OptimizerSchedule::start(const Stage& stage, const State& before) {
  objective_.begin_iteration(stage);
  State state = make_optimizer(stage, objective_.stage_rows())->start(before.point.in_form(stage.form), objective_);
  if (!std::isfinite(state.objective())) {
    throw std::runtime_error(
        "the objective is not finite where the optimiser starts. Check the offset and the "
        "starting values, and do not use --no-standardize on features of an extreme size.");
  }
  return state;
}

Progress OptimizerSchedule::step(const Stage& stage, State& state) {
  objective_.begin_iteration(stage);
  state.validation_loss = kNaN;
  return make_optimizer(stage, objective_.stage_rows())->step(state, objective_);
}

Risks OptimizerSchedule::test_risks(const State& state) {
  return objective_.evaluate({{}, Output::risks, RowSet::test}, state.point).risks;
}

std::vector<Stage> LatentSchedule::make_plan() const {
  const Shards& shards = objective_.shards();
  return shards.for_prior ? certifiable_plan(model_, theta_, shards.for_prior->blocks)
                          : latent_plan(model_, theta_, shards.training.blocks);
}

std::string LatentSchedule::warning(const State& state) const {
  if (model_.spec().model != ModelKind::glm || as_additive(model_) != nullptr || !state.at.curvature.has_off_diagonal())
    return "";
  Matrix hessian = state.at.curvature_in_mean().dense();
  hessian.diagonal().array() += 1 / model_.spec().eta();
  return conditioning_warning(model_, state.point, hessian);
}

Record LatentSchedule::describe(const Run& run) {
  return as_additive(model_) != nullptr ? describe_additive_model(run.model, model_, false)
                                        : describe_latent_model(run.model, model_);
}

double LatentSchedule::evidence(const State& state) const {
  return -state.objective() - state.at.rows * model_.observation(state.point).warp().log_scale();
}

double LatentSchedule::validation_risk(const State& state) const {
  return state.validation_loss + model_.observation(state.point).warp().log_scale();
}

double LatentSchedule::seconds_to_refit() const {
  // Natural gradient needs two passes, each cheaper than one with theta's gradient. L-BFGS needs many.
  return (is_predictive(model_.spec().objective.kind) ? 10 : 1.5) * objective_.seconds_per_pass();
}

State LatentSchedule::refit_q(const Stage& last, const State& state, const std::function<bool()>& has_time) {
  State result = start(last, state);
  while (step(last, result) == Progress::moving && has_time()) {
  }
  return result;
}

}  // namespace lgm
