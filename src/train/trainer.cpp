#include "train/trainer.hpp"

#include <filesystem>

#include "core/error.hpp"

namespace lgm {
namespace {

class Trainer {
 public:
  Trainer(Run& run, Service& service, Course& course, const LegSettings& leg, Observer& observer)
      : run_(run),
        service_(service),
        course_(course),
        leg_(leg),
        observer_(observer),
        stages_(course.stages()),
        earlier_seconds_(run.trajectory.empty() ? 0 : run.trajectory.back().seconds) {}

  void run() {
    run_.status = Status::running;
    run_.reason.clear();
    while (run_.status == Status::running) {
      const Stopwatch stopwatch;
      iterate();
      if (run_.status == Status::running) check_limits(stopwatch.seconds());
      if (run_.status == Status::running && checkpoint_is_due()) checkpoint(run_.state, false);
    }
    const bool can_polish = run_.status == Status::stopped && !service_.stop_wanted() && seconds_to_polish() > 0 &&
                            leg_.clock.seconds() + seconds_to_polish() / 2 < leg_.time_limit;
    checkpoint(can_polish ? polished() : run_.state, can_polish || run_.has_ended() || is_in_last_stage());
  }

 private:
  /// One accepted step of the present stage, which it starts if need be and leaves when it is done.
  void iterate() {
    const Course::Stage& stage = stages_.at(run_.stage);
    if (!run_.stage_has_started) run_.state = course_.start(run_.stage, run_.state);
    const Progress progress = course_.step(run_.stage, run_.state);
    record(stage.name);
    run_.stage_has_started = progress == Progress::moving;
    if (progress == Progress::moving) return;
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
    row.iteration += 1;
    row.stage = static_cast<double>(run_.stage);
    row.passes += service_.take_passes();
    row.objective = state.objective();
    row.loss = state.at.loss;
    row.regularizer = state.regularizer;
    if (!run_.fitted.options.test.empty()) row.test = course_.test_risks(state);
    row.seconds = earlier_seconds_ + leg_.clock.seconds();
    run_.trajectory.push_back(row);
    observer_.on_iteration(row, stage, state.remaining);
  }

  void check_limits(double iteration_seconds) {
    const Index most = run_.fitted.options.max_iterations;
    const std::string where =
        fmt::format("in the stage '{}' ({} of {})", stages_[run_.stage].name, run_.stage + 1, stages_.size());
    if (std::ssize(run_.trajectory) >= most) {
      run_.status = Status::max_iterations;
      run_.reason = fmt::format("it reached --max-iterations {} {}", most, where);
    } else if (service_.stop_wanted()) {
      run_.status = Status::stopped;
      run_.reason = "a signal stopped it " + where;
    } else if (leg_.clock.seconds() + iteration_seconds + seconds_to_polish() > leg_.time_limit) {
      run_.status = Status::stopped;
      run_.reason = "it reached --time-limit " + where;
    }
  }

  [[nodiscard]] bool checkpoint_is_due() const {
    if (!since_checkpoint_) return true;  // The first comes at once, so that a fault in writing shows early.
    if (const auto seconds = parse_duration(run_.checkpoint_every)) return since_checkpoint_->seconds() >= *seconds;
    return run_.trajectory.size() % std::stoull(run_.checkpoint_every) == 0;
  }

  [[nodiscard]] bool is_in_last_stage() const {
    return run_.stage_has_started && run_.stage + 1 == std::ssize(stages_);
  }

  /// `is_own_objective`: whether `offered` holds the run's own objective on all the rows, and not an early stage's.
  void checkpoint(const State& offered, bool is_own_objective) {
    run_.evidence = is_own_objective && run_.fitted.options.bounds_evidence() ? course_.evidence(offered) : kNaN;
    run_.loss = offered.at.loss;
    run_.regularizer = offered.regularizer;
    run_.legs.back().seconds = leg_.clock.seconds();
    course_.write(leg_.path, run_, offered);
    since_checkpoint_.emplace();
  }

  /// The time to keep back for `polished`.
  [[nodiscard]] double seconds_to_polish() const {
    const double needed = course_.seconds_to_polish(run_.stage);
    return needed < leg_.time_limit / 4 ? needed : 0;
  }

  /// The run's own course is not changed.
  [[nodiscard]] State polished() {
    double latest = leg_.clock.seconds();
    return course_.polished(run_.state, [&] {
      const double began = std::exchange(latest, leg_.clock.seconds());
      return !service_.stop_wanted() && 2 * latest - began < leg_.time_limit;
    });
  }

  Run& run_;
  Service& service_;
  Course& course_;
  const LegSettings& leg_;
  Observer& observer_;
  std::vector<Course::Stage> stages_;
  double earlier_seconds_;
  std::optional<Stopwatch> since_checkpoint_;
};

}  // namespace

Status run_leg(Cluster& cluster, Run& run, Service& service, Course& course, const LegSettings& leg,
               Observer& observer) {
  service.drive([&] {
    // A resume may start in another folder.
    for (Strings* paths : {&run.fitted.options.data, &run.fitted.options.test}) {
      for (std::string& path : *paths) path = std::filesystem::absolute(path).lexically_normal();
    }
    if (!leg.checkpoint_every.empty()) run.checkpoint_every = leg.checkpoint_every;
    const auto now = std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
    run.legs.push_back({static_cast<double>(run.trajectory.size() + 1), static_cast<double>(cluster.size()),
                        static_cast<double>(leg.threads), now - leg.clock.seconds(), 0});
    Trainer(run, service, course, leg, observer).run();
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

}  // namespace lgm
