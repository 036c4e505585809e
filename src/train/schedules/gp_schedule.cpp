#include "train/schedules/gp_schedule.hpp"

#include "model/gp/set_up.hpp"
#include "optimize/natural_gradient.hpp"
#include "train/schedules/exact_theta.hpp"

namespace lgm {

std::unique_ptr<GpSearch> GpSchedule::search_from(const Vector& theta, const Stage& stage) const {
  const Index mean_at = theta.size() - shape_.theta_size();
  SearchedKernel kernel{shape_.kernel, {}, mean_at + 1, mean_at, shape_.jitter, shape_.is_exact};
  shape_.inputs.fill(Rows(sample_), kernel.inputs);
  return std::make_unique<GpSearch>(model_, std::move(kernel), Rows(sample_), theta, stage.problem.eta, stop_);
}

std::unique_ptr<Optimizer> GpSchedule::optimizer_for(const Stage& stage) const {
  if (stage.method != Method::exact_evidence) return OptimizerSchedule::optimizer_for(stage);
  return std::make_unique<ExactTheta>(stage.problem,
                                      [this, stage](const Vector& theta) { return search_from(theta, stage); });
}

Point GpSchedule::better_start(const Stage& stage, const Point& point) {
  const bool takes_whole_passes = stage.method == Method::profiled;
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

State GpSchedule::start(const Stage& stage, const State& before) {
  const bool searches = before.at.rows == 0 && stage.learns_theta && stage.method != Method::exact_evidence &&
                        !is_predictive(stage.problem.loss.objective) && !model_.spec().is_fixed(Fixed::kernel) &&
                        !model_.spec().is_categorical();
  if (!searches) return OptimizerSchedule::start(stage, before);
  objective_.begin_iteration(stage);
  return OptimizerSchedule::start(stage, {{better_start(stage, before.point)}});
}

/// A GP's jitter is known only from a factor, for which a stop may leave no time. Summaries read it from the structure.
void GpSchedule::publish(const State& state, StoredModel& model) {
  model.point = state.point.in_form(model_.spec().objective.covariance);
  model.structure.set("last_jitter", kNaN);
  try {
    const InterruptibleScope scope(stop_, kPatienceInSummary);
    model.structure.set("last_jitter", model_.latent().find_jitter(model_.latent_point({.theta = model.point.theta})));
  } catch (const Interrupted&) {
    return;  // No other rank had a part in it.
  }
}

Record GpSchedule::describe(const Run& run) {
  return describe_gp(run.model, Model(run.model.spec, run.model.schema, run.model.structure));
}

}  // namespace lgm
