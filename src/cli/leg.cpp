#include "cli/leg.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <utility>

#include <atomic>
#include <csignal>

#include "cli/console.hpp"
#include "cli/reading_options.hpp"
#include "cli/summary.hpp"
#include "core/error.hpp"

namespace lgm::cli {
namespace {

std::atomic<bool> stop_signalled = false;

void ask_to_stop(int signal) {
  stop_signalled = true;
  if (signal == SIGINT) std::signal(SIGINT, SIG_DFL);  // A second Ctrl-C ends the program at once.
}

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
}

}  // namespace

std::vector<OptionSpec> leg_options() {
  return {{"time-limit", "TIME", "stop with a checkpoint and status 75 by then, as 90s, 10m or 4h"},
          {"checkpoint-every", "WHEN", "a number of iterations, or a time (5m)"},
          kMemoryOption,
          kThreadsOption,
          kJsonOption};
}

LegSettings leg_settings(const Arguments& arguments, const std::string& path) {
  LegSettings leg{.path = path, .threads = threads_of(arguments), .memory = memory_of(arguments), .wants_stop = [] {
                    return stop_signalled.load();
                  }};
  if (arguments.has("time-limit")) {
    const auto seconds = parse_duration(arguments["time-limit"].text());
    if (!seconds) arguments["time-limit"].reject("a time with its unit, as 90s, 10m, 4h or 2d");
    leg.time_limit = *seconds;
  }
  if (arguments.has("checkpoint-every")) {
    const Value& value = arguments["checkpoint-every"];
    leg.checkpoint_every = parse_duration(value.text()) ? value.text() : std::to_string(value.whole(1));
  }
  for (const int signal : {SIGUSR1, SIGTERM, SIGINT}) std::signal(signal, ask_to_stop);
  return leg;
}

void amend_for_resume(Options& options, const Arguments& arguments) {
  for (const char* name : {"memory", "delimiter", "decimal", "skip-rows", "datasets"}) {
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
    print_message(fmt::format("{0} is usable as it is. To go on: lgm resume {0}{1}", leg_.path,
                              run.status == Status::max_iterations ? " --max-iterations N" : ""));
  }
  constexpr Index kCoefficientsAfterTraining = 50;
  summary.print(json_, kCoefficientsAfterTraining);
}

}  // namespace lgm::cli
