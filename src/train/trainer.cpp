#include "train/trainer.hpp"

#include <filesystem>

#include "core/error.hpp"
#include "spec/posterior_notes.hpp"

namespace lgm {
namespace {

class Trainer {
 public:
  Trainer(Cluster& cluster, Run& run, Coordinator& coordinator, Schedule& schedule, Checkpoints& checkpoints,
          Observer& observer)
      : cluster_(cluster),
        stop_(cluster.stop()),
        run_(run),
        coordinator_(coordinator),
        schedule_(schedule),
        checkpoints_(checkpoints),
        observer_(observer),
        earlier_seconds_(run.trajectory.empty() ? 0 : run.trajectory.back().seconds),
        seconds_allowed_(stop_.seconds_left()) {}

  void run() {
    checkpoints_.expect(run_.model.point.mean.size());
    train();
    // The result is in the run file, if there is one. A trial is scored at once.
    schedule_.release(run_.model, !checkpoints_.has_path() || (run_.is_trial() && run_.status != Status::stopped));
  }

 private:
  void train() {
    prepare_plan();
    run_.status = Status::running;
    run_.reason.clear();
    const std::size_t first = run_.trajectory.size();
    try {
      while (run_.status == Status::running) {
        const Stopwatch stopwatch;
        iterate();
        if (run_.status == Status::running) check_limits(stopwatch.seconds());
        if (run_.status == Status::running && checkpoint_is_due())
          checkpoints_.try_write(publish_and_prepare_write(run_.state, false));
      }
    } catch (const Interrupted& interruption) {
      cluster_.agree_on(interruption);
      stop_for(stop_is_asked() ? "a signal stopped it" : "it reached --time-limit");
      if (run_.trajectory.size() == first && !stop_is_asked())
        observer_.on_warning("no iteration ended within --time-limit. Give a longer one, or more ranks.");
      return checkpoints_.write_final(publish_and_prepare_write(run_.state, false), true);
    }
    const std::optional<State> better = refit_q();
    const bool is_in_last_stage = run_.stage_has_started && is_last_stage();
    const auto write =
        publish_and_prepare_write(better ? *better : run_.state, better || run_.has_ended() || is_in_last_stage);
    if (!run_.is_trial() || run_.status == Status::stopped)
      return checkpoints_.write_final(write, run_.status == Status::stopped);
    // A stop while the trial is scored cannot write a checkpoint, so any long trial is saved first.
    if (checkpoint_is_due() || checkpoints_.is_cheap()) checkpoints_.try_write(write);
  }

  void prepare_plan() {
    if (run_.plan.empty()) run_.plan = schedule_.make_plan();
    if (!std::exchange(run_.lacks_state, false)) return;
    run_.stage = std::min(run_.stage, std::ssize(run_.plan) - 1);
    observer_.on_note(
        fmt::format("another version of lgm saved the optimiser's state, so the stage '{}' starts again "
                    "from the saved model.",
                    run_.plan[run_.stage].name));
  }

  /// Runs one part of an iteration. If it is interrupted, the earlier state is restored, unless the schedule can pause.
  void undo_if_interrupted(const std::function<void()>& work) {
    const std::optional<State> before = schedule_.can_pause() ? std::nullopt : std::optional(run_.state);
    try {
      work();
    } catch (const Interrupted&) {
      const Index rows = coordinator_.take_rows();
      if (before) run_.state = *before;
      if (!before) run_.rows_evaluated += rows;
      throw;
    }
    run_.rows_evaluated += coordinator_.take_rows();
  }

  /// Between two stages the model may grow, which puts one more stage between them.
  void grow_model() {
    if (run_.stage == 0 || !run_.plan[run_.stage - 1].may_grow) return;
    Stage& ended = run_.plan[run_.stage - 1];
    Growth growth;
    undo_if_interrupted([&] { growth = schedule_.grow(ended, run_.state); });
    ended.may_grow = false;
    if (!growth.warning.empty()) run_.add_warning(growth.warning);
    if (growth.stage) run_.plan.insert(run_.plan.begin() + run_.stage, std::move(*growth.stage));
  }

  /// Takes one step of the current stage and records it. Starts the stage first if need be, and moves on to the next
  /// stage once this one has converged or stalled.
  void iterate() {
    std::optional<InterruptibleScope> scope;  // A step that cannot be undone pauses only in its passes.
    if (!schedule_.can_pause()) scope.emplace(stop_, kPatienceInStep);
    grow_model();
    const Stage& stage = run_.plan.at(run_.stage);
    if (!run_.stage_has_started) undo_if_interrupted([&] { run_.state = schedule_.start(stage, run_.state); });
    run_.stage_has_started = true;
    if (!run_.unrecorded) undo_if_interrupted([&] { run_.unrecorded = schedule_.step(stage, run_.state); });
    if (run_.state.eta) adopt_eta(*run_.state.eta);
    const bool is_ending = run_.unrecorded != Progress::moving && is_last_stage();
    if (is_ending) schedule_.conclude(run_.state);
    const Strings warnings = is_ending ? schedule_.warnings(run_.state) : Strings();
    Record fit = is_ending && !run_.is_trial() ? schedule_.assess(run_.state) : Record();
    coordinator_.take_rows();  // Those two are no part of the training.
    record(stage.name);
    const std::optional<Progress> progress = std::exchange(run_.unrecorded, std::nullopt);
    if (progress == Progress::moving) return;
    run_.stage_has_started = false;
    ++run_.stage;
    if (!is_ending) {
      if (progress == Progress::stalled && stage.learns_theta) run_.add_warning(why_stalled(stage) + ".");
      return;
    }
    run_.status = progress == Progress::converged ? Status::converged : Status::stalled;
    if (progress == Progress::stalled) run_.reason = why_stalled(stage);
    for (const std::string& warning : warnings) run_.add_warning(warning);
    run_.fit = std::move(fit);
  }

  [[nodiscard]] std::string why_stalled(const Stage& stage) const {
    if (stage.method == Method::minibatch) {
      return fmt::format(
          "the loss of several minibatches was not finite, which ended the stage '{}' early. Look for wild "
          "values of the features, the target or the offset",
          stage.name);
    }
    return fmt::format(
        "no step lowers the objective, although about {:.2g} nats seem to be left in the stage '{}'. The "
        "problem is too ill-conditioned for this --tolerance: look for collinear features or a very wide prior",
        run_.state.remaining, stage.name);
  }

  /// The run's options and its later stages follow the choice of --eta auto.
  void adopt_eta(double eta) {
    run_.model.spec.objective.eta = eta;
    for (Stage& later : std::span(run_.plan).subspan(run_.stage + 1)) later.problem.eta = eta;
  }

  void record(const std::string& stage) {
    const State& state = run_.state;
    Iteration row = run_.trajectory.empty() ? Iteration() : run_.trajectory.back();
    if (!run_.model.spec.data.test.empty()) row.test = schedule_.test_risks(state);
    row.iteration += 1;
    row.stage = static_cast<double>(run_.stage);
    row.passes += static_cast<double>(std::exchange(run_.rows_evaluated, 0)) / coordinator_.rows_in_pass();
    row.objective = state.objective();
    row.loss = state.at.loss;
    row.regularizer = state.regularizer;
    row.validation_risk = schedule_.validation_risk(state);
    row.loss_per_token = schedule_.loss_per_token(state);
    row.seconds = earlier_seconds_ + clock_.seconds();
    run_.trajectory.push_back(row);
    observer_.on_iteration(row, stage,
                           {state.remaining, state.passes_left, stop_.seconds_left(), state.eta, is_last_stage()});
  }

  [[nodiscard]] bool is_last_stage() const { return run_.stage + 1 == std::ssize(run_.plan); }
  [[nodiscard]] bool stop_is_asked() const { return coordinator_.stop_wanted() || stop_.is_asked(); }

  [[nodiscard]] std::string where() const {
    return fmt::format("in the stage '{}' ({} of {})", run_.plan[run_.stage].name, run_.stage + 1, run_.plan.size());
  }

  void stop_for(const std::string& cause) {
    run_.status = Status::stopped;
    run_.reason = cause + " " + where();
  }

  void check_limits(double iteration_seconds) {
    const Index most = run_.model.spec.solver.max_iterations;
    if (std::ssize(run_.trajectory) >= most) {
      run_.status = Status::max_iterations;
      run_.reason = fmt::format("it reached --max-iterations {} {}", most, where());
    } else if (stop_is_asked()) {
      stop_for("a signal stopped it");
    } else if (iteration_seconds + seconds_to_refit() + checkpoints_.seconds() > stop_.seconds_left()) {
      stop_for("it reached --time-limit");
    }
  }

  [[nodiscard]] bool checkpoint_is_due() const {
    return checkpoints_.is_due(run_.checkpoint_every, std::ssize(run_.trajectory), !run_.stage_has_started);
  }

  /// Makes `published` the run's model, and returns a function that writes the checkpoint. `is_own_objective` says
  /// whether it was evaluated under the final objective on all the rows; only then is an evidence bound reported.
  Checkpoints::Write publish_and_prepare_write(const State& published, bool is_own_objective) {
    run_.evidence = is_own_objective && run_.model.spec.bounds_evidence() ? schedule_.evidence(published) : kNaN;
    run_.loss = published.at.loss;
    run_.regularizer = published.regularizer;
    schedule_.publish(published, run_.model);

    return [this](const std::function<void(const Record&)>& store) {
      const std::vector<Times> times = coordinator_.times_of_ranks();
      run_.book_times(times, cluster_.ledger().path().seconds());
      const Ledger::Entry entry(cluster_.ledger(), Activity::checkpoints, true);
      store(describe_run(run_, schedule_.describe(run_)));
    };
  }

  /// The time to keep back for `refit_q`. That helps only while theta is learned and q's own stage is still to come.
  [[nodiscard]] double seconds_to_refit() const {
    constexpr double kLargestShareOfLimit = 0.25;
    if (!run_.plan[run_.stage].learns_theta || run_.plan.back().learns_theta) return 0;
    const double needed = schedule_.seconds_to_refit();
    return needed < kLargestShareOfLimit * seconds_allowed_ ? needed : 0;
  }

  /// At a time limit, fits q at the current theta so that the saved model predicts better. A resume ignores this fit,
  /// and continues from `run_.state`.
  [[nodiscard]] std::optional<State> refit_q() {
    if (run_.status != Status::stopped || stop_is_asked() || seconds_to_refit() == 0 ||
        seconds_to_refit() / 2 >= stop_.seconds_left()) {
      return std::nullopt;
    }
    Stopwatch step;
    try {
      const InterruptibleScope scope(stop_, kPatienceInStep);
      return schedule_.refit_q(run_.plan.back(), run_.state, [&] {
        return !stop_is_asked() && std::exchange(step, {}).seconds() < stop_.seconds_left();
      });
    } catch (const Interrupted& interruption) {
      cluster_.agree_on(interruption);
      return std::nullopt;
    }
  }

  Cluster& cluster_;
  const Stop& stop_;
  Run& run_;
  Coordinator& coordinator_;
  Schedule& schedule_;
  Checkpoints& checkpoints_;
  Observer& observer_;
  double earlier_seconds_;
  double seconds_allowed_;
  Stopwatch clock_;
};

}  // namespace

Status run_training_loop(Cluster& cluster, Run& run, Coordinator& coordinator, Schedule& schedule,
                         Checkpoints& checkpoints, Observer& observer) {
  coordinator.drive([&] {
    run.model.spec.make_inputs_absolute();
    Trainer(cluster, run, coordinator, schedule, checkpoints, observer).run();
  });
  return cluster.from_root([&] { return run.status; });
}

}  // namespace lgm
