#include "train/schedules/optimizer_schedule.hpp"

#include "predict/scores.hpp"
#include "train/schedules/diagnosis.hpp"
#include "train/schedules/plan.hpp"

namespace lgm {

std::unique_ptr<Optimizer> OptimizerSchedule::optimizer_for(const Stage& stage) const {
  return make_optimizer(stage, objective_.stage_rows());
}

State OptimizerSchedule::start(const Stage& stage, const State& before) {
  objective_.begin_iteration(stage);
  State state = optimizer_for(stage)->start(before.point.in_form(stage.form), objective_);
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
  return optimizer_for(stage)->step(state, objective_);
}

Risks OptimizerSchedule::test_risks(const State& state) {
  return function_at(state).evaluate({{}, Output::risks, RowSet::test}, state.point).risks;
}

std::vector<Stage> LatentSchedule::make_plan() const {
  const Shards& shards = objective_.shards();
  return shards.for_prior ? certifiable_plan(model_, theta_, shards.for_prior->blocks, shards.training.blocks.rows)
                          : latent_plan(model_, theta_, shards.training.blocks, structure_.has("is_exact"));
}

Strings LatentSchedule::warnings(const State& state) {
  return diagnose(model_, structure_.has("covers_inputs"), state, function_at(state));
}

Record LatentSchedule::assess(const State& state) {
  const Spec& spec = model_.spec();
  // The risks of the other likelihoods need more quadrature.
  const bool is_quick = likelihood_of(spec).is_gaussian() || model_.schema().target().has_classes();
  Query query{.output = Output::scores, .is_rough = false};
  if (spec.data.test.empty()) query.batch = {spec.has_several_functions() ? 2'000 : (is_quick ? 20'000 : 5'000)};
  if (!spec.data.test.empty()) query.rows = RowSet::test;
  return fit_record(scores_of(model_, function_at(state).evaluate(query, state.point)), query.rows == RowSet::test);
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
