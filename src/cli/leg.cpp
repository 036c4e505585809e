#include "cli/leg.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <utility>

#include "cli/console.hpp"
#include "cli/outputs.hpp"
#include "cli/reading_options.hpp"
#include "cli/summary.hpp"
#include "core/error.hpp"

namespace lgm::cli {
namespace {

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
}

class Reporter final : public Observer {
 public:
  Reporter(const LegSettings& leg, bool json) : leg_(leg), json_(json) {}

  void on_start(const Run& run, bool is_streamed) override;
  void on_iteration(const Iteration& iteration, const std::string& stage, double remaining) override;
  void on_note(const std::string& message) override;
  void on_warning(const std::string& message) override;
  void on_finish(const Run& run) override;

 private:
  const LegSettings& leg_;
  bool json_;
  double tolerance_ = 0;
  std::string stage_;
  double first_remaining_ = 0;
};

}  // namespace

std::vector<OptionSpec> leg_options() {
  return {{"time-limit", "TIME", "stop with a checkpoint and status 75 by then, as 90s, 10m or 4h"},
          {"checkpoint-every", "WHEN",
           "a number of iterations, or a time (5m, or longer if writing would take over 1.5% of it)"},
          kMemoryOption,
          kThreadsOption,
          kJsonOption};
}

double seconds_of(const Value& value) {
  const auto seconds = parse_duration(value.text());
  if (!seconds) value.reject("a time with its unit, as 90s, 10m, 4h or 2d");
  return *seconds;
}

LegSettings leg_settings(const Arguments& arguments, const std::string& path, Stop& stop) {
  LegSettings leg{.path = output_path(path, arguments),
                  .threads = threads_of(arguments),
                  .memory = memory_of(arguments),
                  .names_data = arguments.has("data") || arguments.has("test")};
  if (arguments.has("time-limit")) stop.set_deadline(seconds_of(arguments["time-limit"]));
  if (arguments.has("checkpoint-every")) {
    const Value& value = arguments["checkpoint-every"];
    leg.checkpoint_every = parse_duration(value.text()) ? value.text() : std::to_string(value.whole(1));
  }
  return leg;
}

std::unique_ptr<RunLock> lock_run(Cluster& cluster, const OutputPath& path, Observer& observer) {
  std::unique_ptr<RunLock> lock;
  cluster.together([&] {
    if (cluster.is_root()) lock = std::make_unique<RunLock>(path);
  });
  if (lock && !lock->warning().empty()) observer.on_warning(lock->warning());
  return lock;
}

ExitStatus report_leg(Cluster& cluster, const Arguments& arguments, const std::string& path,
                      const std::function<Status(Cluster&, const Arguments&, const LegSettings&, Observer&)>& proceed) {
  const LegSettings leg = leg_settings(arguments, path, cluster.stop());
  Reporter reporter(leg, arguments.has("json"));
  return proceed(cluster, arguments, leg, reporter) == Status::stopped ? kResumable : kFinished;
}

void amend_for_resume(Options& options, const Arguments& arguments) {
  for (const char* name : {"memory", "delimiter", "decimal", "quotes", "na-values", "skip-rows", "datasets"}) {
    if (options.model == "ctm" && arguments.has(name)) refuse("--{} does not apply to a topic model.", name);
  }
  if (arguments.has("data")) options.data = files_of(arguments["data"]);
  if (arguments.has("test")) options.test = files_of(arguments["test"]);
  amend_reading(options, arguments);
  if (arguments.has("max-iterations")) options.max_iterations = arguments["max-iterations"].whole(1);
}

void Reporter::on_start(const Run& run, bool is_streamed) {
  tolerance_ = run.fitted.options.tolerance;
  print_message(fmt::format(
      "{}{}\n{}", run.trajectory.empty() ? "" : fmt::format("resuming after iteration {}: ", run.trajectory.size()),
      run.comparison ? fmt::format("choosing among {} candidates", run.comparison->size()) : describe_model(run.fitted),
      describe_data(run, is_streamed)));
  if (usable_cores() < leg_.threads) {
    print_warning(
        fmt::format("{} threads share {} core(s). Under mpirun, add --bind-to none.", leg_.threads, usable_cores()));
  }
}

void Reporter::on_iteration(const Iteration& iteration, const std::string& stage, double remaining) {
  std::string line = fmt::format("{:4} {:6.1f}s  {}  objective {:.8g}", iteration.iteration, iteration.seconds, stage,
                                 iteration.objective);
  if (!std::isnan(iteration.test.bayes)) line += fmt::format("  test {:.5f}", iteration.test.bayes);
  if (std::isfinite(remaining)) line += fmt::format("  left {:.1e}", remaining);
  if (std::exchange(stage_, stage) != stage) first_remaining_ = remaining;
  if (is_terminal()) {
    // The bar runs over the orders of magnitude between the stage's first estimate and the tolerance.
    constexpr int kWidth = 10;
    const double done =
        remaining <= tolerance_ ? 1 : std::log(first_remaining_ / remaining) / std::log(first_remaining_ / tolerance_);
    const auto filled = static_cast<std::size_t>(std::fmin(std::fmax(done, 0), 1) * kWidth);
    line = fmt::format("[{:<{}}]{}", std::string(filled, '#'), kWidth, line);
  }
  print_progress(line);
}

void Reporter::on_note(const std::string& message) {
  stage_.clear();
  print_message(message);
}

void Reporter::on_warning(const std::string& message) { print_warning(message); }

void Reporter::on_finish(const Run& run) {
  end_progress();
  const Summary summary(run);
  for (const std::string& warning : summary.warnings()) print_warning(warning);
  if (!run.has_ended()) {
    const char* content = run.trajectory.empty() ? "holds only the starting point" : "is usable as it is";
    if (run.is_trial()) content = "holds a trial, and nothing is chosen yet";
    print_message(fmt::format("{0} {1}. To go on: lgm resume {0}{2}", leg_.path.name(), content,
                              run.status == Status::max_iterations ? " --max-iterations N" : ""));
  }
  constexpr Index kCoefficientsAfterTraining = 50;
  try {
    summary.print(json_, kCoefficientsAfterTraining);
  } catch (const std::system_error&) {
    if (run.status != Status::stopped) throw;  // A job script must still learn that it can requeue.
  }
}

}  // namespace lgm::cli
