#include "train/optimizer_schedule.hpp"

#include "model/additive/summary.hpp"
#include "model/gp/gp.hpp"
#include "model/gp/set_up.hpp"
#include "optimize/natural_gradient.hpp"
#include "risk/scores.hpp"
#include "store/additive_run.hpp"
#include "train/diagnosis.hpp"
#include "train/exact_theta.hpp"
#include "train/plan.hpp"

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
  return objective_.evaluate({{}, Output::risks, RowSet::test}, state.point).risks;
}

std::vector<Stage> LatentSchedule::make_plan() const {
  const Shards& shards = objective_.shards();
  return shards.for_prior ? certifiable_plan(model_, theta_, shards.for_prior->blocks, shards.training.blocks.rows)
                          : latent_plan(model_, theta_, shards.training.blocks, structure_.has("is_exact"));
}

std::unique_ptr<GpSearch> LatentSchedule::search_from(const Vector& theta, const Stage& stage) const {
  return std::make_unique<GpSearch>(model_, structure_, Rows(sample_), theta, stage.problem.eta, stop_);
}

std::unique_ptr<Optimizer> LatentSchedule::optimizer_for(const Stage& stage) const {
  if (stage.method != Method::exact_evidence) return OptimizerSchedule::optimizer_for(stage);
  return std::make_unique<ExactTheta>(stage.problem,
                                      [this, stage](const Vector& theta) { return search_from(theta, stage); });
}

Point LatentSchedule::better_start(const Stage& stage, const Point& point) {
  const bool takes_whole_passes = stage.method == Method::profiled_until_flat;
  const bool is_real = likelihood_of(model_.spec()).support == Support::real;
  const std::unique_ptr<GpSearch> search = search_from(point.theta, stage);
  const std::optional<Vector> theta = takes_whole_passes && is_real ? search->best_optimum() : search->shorter_start();
  if (!theta || *theta == point.theta) return point;
  Problem problem = stage.problem;
  problem.tolerance = 0.1;
  if (!takes_whole_passes) {
    problem.batch = {sample_.rows};
    problem.eta *= std::min(1.0, static_cast<double>(sample_.rows) / static_cast<double>(objective_.stage_rows()));
    problem.tolerance /= problem.eta;
  }
  const auto objective_at = [&](const Point& from) {
    return NaturalGradient(problem).solve(from.in_form(CovarianceForm::full), objective_).objective();
  };
  Point other = narrow_q(point.block_size(), point.blocks(), *theta);
  return objective_at(other) < objective_at(point) ? other : point;
}

State LatentSchedule::start(const Stage& stage, const State& before) {
  const bool searches = model_.spec().model == ModelKind::gp && before.at.rows == 0 && stage.learns_theta &&
                        stage.method != Method::exact_evidence && !is_predictive(stage.problem.loss.objective) &&
                        !model_.spec().is_fixed(Fixed::kernel) && !model_.spec().is_categorical();
  if (!searches) return OptimizerSchedule::start(stage, before);
  objective_.begin_iteration(stage);
  return OptimizerSchedule::start(stage, {{better_start(stage, before.point)}});
}

/// A GP's jitter is known only from a factor, for which a stop may leave no time. Summaries read it from the structure.
void LatentSchedule::publish(const State& state, StoredModel& model) {
  model.point = state.point.in_form(model_.spec().objective.covariance);
  if (model_.spec().model != ModelKind::gp) return;
  model.structure.set("last_jitter", kNaN);
  try {
    const InterruptibleScope scope(stop_, kPatienceInSummary);
    model.structure.set("last_jitter", model_.latent().find_jitter(model_.latent_point({.theta = model.point.theta})));
  } catch (const Interrupted&) {
    return;  // No other rank had a part in it.
  }
}

Strings LatentSchedule::warnings(const State& state) {
  return diagnose(model_, structure_.has("covers_inputs"), state, objective_);
}

Record LatentSchedule::assess(const State& state) {
  const Spec& spec = model_.spec();
  // The risks of the other likelihoods need more quadrature.
  const bool is_quick = likelihood_of(spec).is_gaussian() || model_.schema().target().has_classes();
  Query query{.output = Output::scores, .is_rough = false};
  if (spec.data.test.empty()) query.batch = {(is_quick ? 20'000 : 5'000) / (spec.has_several_functions() ? 10 : 1)};
  if (!spec.data.test.empty()) query.rows = RowSet::test;
  return fit_record(scores_of(model_, objective_.evaluate(query, state.point)), query.rows == RowSet::test);
}

Record LatentSchedule::describe(const Run& run) {
  return as_additive(model_) != nullptr
             ? describe_additive_model(run.model, model_, false)
             : describe_latent_model(run.model, Model(run.model.spec, run.model.schema, run.model.structure));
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
