#include "train/trainer.hpp"

#include "core/error.hpp"
#include "model/conditioning.hpp"

namespace lgm {

Trainer::Trainer(Run& run, const Model& model, Passes& passes, const LegSettings& leg, Observer& observer)
    : run_(run),
      model_(model),
      passes_(passes),
      leg_(leg),
      observer_(observer),
      landscape_(passes.landscape()),
      plan_(make_plan(model, run.state.point.theta, passes.blocks())),
      earlier_seconds_(run.trajectory.empty() ? 0 : run.trajectory.back().seconds) {}

void Trainer::run() {
  run_.status = Status::running;
  run_.reason.clear();
  while (run_.status == Status::running) {
    const Stopwatch stopwatch;
    iterate();
    if (run_.status == Status::running) check_limits(stopwatch.seconds());
    if (run_.status == Status::running && checkpoint_is_due()) checkpoint(run_.state);
  }
  if (run_.status == Status::stopped && !passes_.stop_wanted() && seconds_to_polish() > 0 &&
      leg_.clock.seconds() + seconds_to_polish() / 2 < leg_.time_limit)
    return checkpoint(polished());
  checkpoint(run_.state);
}

State Trainer::start_stage(const Stage& stage, const Point& point) const {
  State state = stage.optimizer->start(point.in_family(stage.family), landscape_);
  if (!std::isfinite(state.objective())) {
    throw std::runtime_error(
        "the objective is not finite where the optimiser starts. Check the offset and the "
        "starting values, and do not use --no-standardize on features of an extreme size.");
  }
  return state;
}

void Trainer::iterate() {
  const Stage& stage = plan_.at(run_.stage);
  if (!run_.stage_has_started) run_.state = start_stage(stage, run_.state.point);
  const Progress progress = stage.optimizer->step(run_.state, landscape_);
  record(stage);
  run_.stage_has_started = progress == Progress::moving;
  if (progress == Progress::moving) return;
  const std::string failure = fmt::format(
      "no step lowers the objective, although about {:.2g} nats seem to be left in the stage '{}'. The "
      "problem is too ill-conditioned for this --tolerance: look for collinear features or a very wide prior",
      run_.state.remaining, stage.name);
  if (++run_.stage < std::ssize(plan_)) {
    if (progress == Progress::stalled && stage.learns_theta) observer_.on_warning(failure + ".");
    return;
  }
  run_.status = progress == Progress::converged ? Status::converged : Status::stalled;
  if (progress == Progress::stalled) run_.reason = failure;
  const Evaluation& at = run_.state.at;
  if (model_.options().model == "glm" && at.curvature.cols() > 1) {
    Matrix hessian = at.curvature_in_mean();
    hessian.diagonal().array() += 1 / model_.options().eta;
    run_.warning = conditioning_warning(model_, run_.state.point, hessian);
  }
}

void Trainer::record(const Stage& stage) {
  const State& state = run_.state;
  Iteration row = run_.trajectory.empty() ? Iteration() : run_.trajectory.back();
  row.iteration += 1;
  row.stage = static_cast<double>(run_.stage);
  row.passes += static_cast<double>(passes_.take_rows_evaluated()) / static_cast<double>(run_.rows);
  row.objective = state.objective();
  row.loss = state.at.loss;
  row.regularizer = state.regularizer;
  if (!model_.options().test.empty())
    row.test = landscape_.evaluate({{}, {.risks = true}, RowSet::test}, state.point).risks;
  row.seconds = earlier_seconds_ + leg_.clock.seconds();
  run_.trajectory.push_back(row);
  observer_.on_iteration(row, stage.name, state.remaining);
}

void Trainer::check_limits(double iteration_seconds) {
  const std::string where =
      fmt::format("in the stage '{}' ({} of {})", plan_[run_.stage].name, run_.stage + 1, plan_.size());
  if (std::ssize(run_.trajectory) >= model_.options().max_iterations) {
    run_.status = Status::max_iterations;
    run_.reason = fmt::format("it reached --max-iterations {} {}", model_.options().max_iterations, where);
  } else if (passes_.stop_wanted()) {
    run_.status = Status::stopped;
    run_.reason = "a signal stopped it " + where;
  } else if (leg_.clock.seconds() + iteration_seconds + seconds_to_polish() > leg_.time_limit) {
    run_.status = Status::stopped;
    run_.reason = "it reached --time-limit " + where;
  }
}

bool Trainer::checkpoint_is_due() const {
  if (!since_checkpoint_) return true;  // The first comes at once, so that a fault in writing shows early.
  if (const auto seconds = parse_duration(run_.checkpoint_every)) return since_checkpoint_->seconds() >= *seconds;
  return run_.trajectory.size() % std::stoull(run_.checkpoint_every) == 0;
}

void Trainer::checkpoint(const State& offered) {
  run_.fitted.point = offered.point.in_family(plan_.back().family);
  run_.loss = offered.at.loss;
  run_.regularizer = offered.regularizer;
  run_.legs.back().seconds = leg_.clock.seconds();
  write_run(leg_.path, run_, model_);
  since_checkpoint_.emplace();
}

double Trainer::seconds_to_polish() const {
  if (!plan_[run_.stage].learns_theta || plan_.back().learns_theta) return 0;
  // Natural gradient needs two passes, each cheaper than one with theta's gradient. L-BFGS needs many.
  const double passes = is_predictive(final_problem(model_.options()).loss.objective) ? 10 : 1.5;
  const double needed = passes * passes_.seconds_per_pass();
  return needed < leg_.time_limit / 4 ? needed : 0;
}

State Trainer::polished() {
  const Stage stage = final_fit(model_);
  double began = 0;
  State state = start_stage(stage, run_.state.point);
  Progress progress = Progress::moving;
  do {
    began = leg_.clock.seconds();
    progress = stage.optimizer->step(state, landscape_);
  } while (progress == Progress::moving && !passes_.stop_wanted() &&
           2 * leg_.clock.seconds() - began < leg_.time_limit);
  return state;
}

}  // namespace lgm
