#include "train/trainer.hpp"

#include <filesystem>

#include "core/error.hpp"

namespace lgm {
namespace {

class Trainer {
 public:
  Trainer(Cluster& cluster, Run& run, Service& service, Course& course, Checkpoints& checkpoints, Observer& observer)
      : cluster_(cluster),
        stop_(cluster.stop()),
        run_(run),
        service_(service),
        course_(course),
        checkpoints_(checkpoints),
        observer_(observer),
        stages_(course.stages()),
        earlier_seconds_(run.trajectory.empty() ? 0 : run.trajectory.back().seconds),
        seconds_allowed_(stop_.seconds_left()) {}

  void run() {
    run_.status = Status::running;
    run_.reason.clear();
    const std::size_t first = run_.trajectory.size();
    try {
      while (run_.status == Status::running) {
        const Stopwatch stopwatch;
        iterate();
        if (run_.status == Status::running) check_limits(stopwatch.seconds());
        if (run_.status == Status::running && checkpoint_is_due()) checkpoints_.try_write(writer(run_.state, false));
      }
    } catch (const Interrupted&) {
      stop_for(stop_is_asked() ? "a signal stopped it" : "it reached --time-limit");
      if (run_.trajectory.size() == first && !stop_is_asked())
        observer_.on_warning("no iteration ended within --time-limit. Give a longer one, or more ranks.");
      return checkpoints_.insist(writer(run_.state, false));
    }
    const std::optional<State> better = polished();
    const bool is_in_last_stage = run_.stage_has_started && run_.stage + 1 == std::ssize(stages_);
    const auto write = writer(better ? *better : run_.state, better || run_.has_ended() || is_in_last_stage);
    if (!run_.is_trial() || run_.status == Status::stopped) return checkpoints_.insist(write);
    if (checkpoint_is_due()) checkpoints_.try_write(write);
  }

 private:
  /// Does one part of an iteration. If it is interrupted, the run is as before it, or as the course has left it.
  void transact(const std::function<void()>& work) {
    const std::optional<State> before = course_.can_pause() ? std::nullopt : std::optional(run_.state);
    try {
      work();
    } catch (const Interrupted&) {
      const Index rows = service_.take_rows();
      if (before) run_.state = *before;
      if (!before) run_.rows_evaluated += rows;
      throw;
    }
    run_.rows_evaluated += service_.take_rows();
  }

  /// One accepted step of the present stage, which it starts if need be and leaves when it is done.
  void iterate() {
    const Course::Stage& stage = stages_.at(run_.stage);
    if (!run_.stage_has_started) transact([&] { run_.state = course_.start(run_.stage, run_.state); });
    run_.stage_has_started = true;
    if (!run_.unrecorded) transact([&] { run_.unrecorded = course_.step(run_.stage, run_.state); });
    record(stage.name);
    const std::optional<Progress> progress = std::exchange(run_.unrecorded, std::nullopt);
    if (progress == Progress::moving) return;
    run_.stage_has_started = false;
    const std::string failure = fmt::format(
        "no step lowers the objective, although about {:.2g} nats seem to be left in the stage '{}'. The "
        "problem is too ill-conditioned for this --tolerance: look for collinear features or a very wide prior",
        run_.state.remaining, stage.name);
    if (++run_.stage < std::ssize(stages_)) {
      if (progress == Progress::stalled && stage.learns_theta) observer_.on_warning(failure + ".");
      return;
    }
    run_.status = progress == Progress::converged ? Status::converged : Status::stalled;
    if (progress == Progress::stalled) run_.reason = failure;
    run_.warning = course_.warning(run_.state);
  }

  void record(const std::string& stage) {
    const State& state = run_.state;
    Iteration row = run_.trajectory.empty() ? Iteration() : run_.trajectory.back();
    if (!run_.fitted.options.test.empty()) row.test = course_.test_risks(state);
    row.iteration += 1;
    row.stage = static_cast<double>(run_.stage);
    row.passes += static_cast<double>(std::exchange(run_.rows_evaluated, 0)) / service_.rows_in_pass();
    row.objective = state.objective();
    row.loss = state.at.loss;
    row.regularizer = state.regularizer;
    row.seconds = earlier_seconds_ + clock_.seconds();
    run_.trajectory.push_back(row);
    observer_.on_iteration(row, stage, state.remaining);
  }

  [[nodiscard]] bool stop_is_asked() const { return service_.stop_wanted() || stop_.is_asked(); }

  [[nodiscard]] std::string where() const {
    return fmt::format("in the stage '{}' ({} of {})", stages_[run_.stage].name, run_.stage + 1, stages_.size());
  }

  void stop_for(const std::string& cause) {
    run_.status = Status::stopped;
    run_.reason = cause + " " + where();
  }

  void check_limits(double iteration_seconds) {
    const Index most = run_.fitted.options.max_iterations;
    if (std::ssize(run_.trajectory) >= most) {
      run_.status = Status::max_iterations;
      run_.reason = fmt::format("it reached --max-iterations {} {}", most, where());
    } else if (stop_is_asked()) {
      stop_for("a signal stopped it");
    } else if (iteration_seconds + seconds_to_polish() + checkpoints_.seconds() > stop_.seconds_left()) {
      stop_for("it reached --time-limit");
    }
  }

  [[nodiscard]] bool checkpoint_is_due() const {
    return checkpoints_.is_due(run_.checkpoint_every, std::ssize(run_.trajectory));
  }

  /// Makes `offered` the run's model, and returns the way to write it.
  /// `is_own_objective`: whether it holds the run's own objective on all the rows, and not an early stage's.
  Checkpoints::Write writer(const State& offered, bool is_own_objective) {
    run_.evidence = is_own_objective && run_.fitted.options.bounds_evidence() ? course_.evidence(offered) : kNaN;
    run_.loss = offered.at.loss;
    run_.regularizer = offered.regularizer;
    course_.offer(run_.fitted, offered);
    return [this](const Destination& destination) {
      run_.book_times(service_.times_of_ranks());
      const Ledger::Entry entry(cluster_.ledger(), Activity::checkpoints, true);
      write_run(destination, run_, course_.describe(run_));
    };
  }

  /// The time to keep back for `polished`.
  [[nodiscard]] double seconds_to_polish() const {
    const double needed = course_.seconds_to_polish(run_.stage);
    return needed < seconds_allowed_ / 4 ? needed : 0;
  }

  /// A better model to offer at a time limit. The run's own course is not changed.
  [[nodiscard]] std::optional<State> polished() {
    if (run_.status != Status::stopped || stop_is_asked() || seconds_to_polish() == 0 ||
        seconds_to_polish() / 2 >= stop_.seconds_left()) {
      return std::nullopt;
    }
    Stopwatch step;
    try {
      return course_.polished(
          run_.state, [&] { return !stop_is_asked() && std::exchange(step, {}).seconds() < stop_.seconds_left(); });
    } catch (const Interrupted&) {
      return std::nullopt;
    }
  }

  Cluster& cluster_;
  const Stop& stop_;
  Run& run_;
  Service& service_;
  Course& course_;
  Checkpoints& checkpoints_;
  Observer& observer_;
  std::vector<Course::Stage> stages_;
  double earlier_seconds_;
  double seconds_allowed_;
  Stopwatch clock_;
};

}  // namespace

Status run_leg(Cluster& cluster, Run& run, Service& service, Course& course, Checkpoints& checkpoints,
               Observer& observer) {
  service.drive([&] {
    // A resume may start in another folder.
    for (Strings* paths : {&run.fitted.options.data, &run.fitted.options.test}) {
      for (std::string& path : *paths) path = std::filesystem::absolute(path).lexically_normal();
    }
    Trainer(cluster, run, service, course, checkpoints, observer).run();
    observer.on_finish(run);
  });
  return static_cast<Status>(cluster.from_root([&] { return std::string(1, static_cast<char>(run.status)); })[0]);
}

void require_same_data(Cluster& cluster, const Run& run, const std::string& path, std::uint64_t fingerprint,
                       Index rows) {
  cluster.together([&] {
    if (!cluster.is_root() || fingerprint == run.fingerprint) return;
    refuse(
        "{} is not the data that {} was trained on ({} rows then, {} now).\n"
        "Point --data at the original. For other data, start a new run from this one with --init.",
        run.fitted.options.data[0], path, run.rows, rows);
  });
}

void keep_test_data(Cluster& cluster, Run& run, std::optional<std::uint64_t> fingerprint) {
  cluster.together([&] {
    if (!fingerprint || std::exchange(run.test_fingerprint, fingerprint).value_or(*fingerprint) == fingerprint) return;
    refuse("{} is not the test data that the run has recorded its risks on.\nPoint --test at the original.",
           run.fitted.options.test[0]);
  });
}

}  // namespace lgm
