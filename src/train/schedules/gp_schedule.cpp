#include "train/schedules/gp_schedule.hpp"

#include "core/error.hpp"
#include "core/threads.hpp"
#include "model/dense_memory.hpp"
#include "model/gp/inducing.hpp"
#include "model/gp/set_up.hpp"
#include "optimize/natural_gradient.hpp"
#include "train/schedules/diagnosis.hpp"
#include "train/schedules/exact_theta.hpp"

namespace lgm {

GpSchedule::GpSchedule(LatentObjective& objective, const Model& model, const StoredModel& stored, Columns sample,
                       const Stop& stop, int threads)
    : LatentSchedule(objective, model, stored, std::move(sample), stop),
      latent_objective_(objective),
      threads_(threads) {
  objective.serve_task = [this](std::string_view request) { restructure(Record::unpack(request)); };
}

std::vector<Stage> GpSchedule::make_plan() const {
  std::vector<Stage> plan = LatentSchedule::make_plan();
  if (shape_->covers_inputs || !chooses_inducing(model_.spec(), objective_.shards().training.blocks)) return plan;
  Stage& first = plan.front();
  // --init can bring a model that has grown already.
  if (shape_->inducing > model_.spec().gp.inducing) first = stage_after_growth(model_.spec(), {shape_->inducing});
  first.may_grow = true;
  return plan;
}

Growth GpSchedule::grow(const Stage& ended, State& state) {
  const Spec& spec = model_.spec();
  objective_.begin_iteration(ended);
  GrowthSigns signs{.inducing = shape_->inducing,
                    .rows = objective_.stage_rows(),
                    .cost = cost_of_conditional_variance(state.point, objective_),
                    .last_gain = ended.score_before.value_or(kNaN) - state.validation_loss};
  if (has_exact_evidence(spec) && signs.rows < gp_sample_rows(spec)) {
    Matrix inputs;
    shape_->inputs.fill(Rows(sample_), inputs);
    signs.inputs_if_exact = std::ssize(DistinctRows(inputs).firsts);
    signs.is_at_noise_floor = model_.bounds(state.point.theta, Objective::elbo).is_at_lower(0, state.point.theta[0]);
  }
  std::optional<WantedSize> wanted = wanted_size(signs);
  if (!wanted) return {};
  try {
    require_memory(spec, wanted->inducing, true, threads_);
  } catch (const InputError&) {
    return {.warning = fmt::format("the GP kept {} inducing inputs, since the memory does not hold {}. Give it more "
                                   "memory, or fewer --threads.",
                                   shape_->inducing, wanted->inducing)};
  }
  Setup larger = enlarged(state.point, *wanted);
  if (larger.start.size() <= shape_->inducing) return {};
  wanted->inducing = larger.start.size();
  Stage stage = stage_after_growth(spec, *wanted);
  if (!wanted->is_exact && std::isfinite(state.validation_loss)) stage.score_before = state.validation_loss;

  objective_.announce_task([&] { return larger.structure.pack(); });
  restructure(std::move(larger.structure));
  state = {{std::move(larger.start), {state.at.loss, state.at.rows}, state.regularizer}};
  return {std::move(stage)};
}

Setup GpSchedule::enlarged(const Point& point, const WantedSize& wanted) const {
  const SharedThreads without_ranks(SharedThreads::count());  // The other ranks know only the present shape.
  const Setup present{structure_, model_.latent_point(point)};
  Setup larger = wanted.is_exact ? cover_inputs(model_.spec(), model_.schema(), Rows(sample_), present)
                                 : add_inducing(model_.spec(), model_.schema(), Rows(sample_), present,
                                                wanted.inducing - shape_->inducing);
  larger.start.theta = joined(point.theta.head(model_.observation_size()), larger.start.theta);
  return larger;
}

void GpSchedule::restructure(Record structure) {
  structure_ = std::move(structure);
  latent_objective_.restructure(structure_);
  shape_.emplace(model_.spec(), model_.schema(), structure_);
}

std::unique_ptr<GpSearch> GpSchedule::search_from(const Vector& theta, const Stage& stage) const {
  const Index mean_at = theta.size() - shape_->theta_size();
  SearchedKernel kernel{shape_->kernel, {}, mean_at + 1, mean_at, shape_->jitter, shape_->is_exact};
  shape_->inputs.fill(Rows(sample_), kernel.inputs);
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
  model.structure = structure_;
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
