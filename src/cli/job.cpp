#include "cli/job.hpp"

#include <csignal>
#include <optional>

#include "cli/console.hpp"
#include "cli/leg.hpp"
#include "cluster/watchdog.hpp"
#include "core/error.hpp"

namespace lgm::cli {
namespace {

constexpr double kUsualTimeout = 300;
constexpr double kShortestTimeout = 1;

Stop job_stop;

void ask_to_stop(int signal) {
  job_stop.ask(signal == SIGUSR1 ? Stop::kSoon
                                 : Stop::kAtOnce);     // mpirun kills a second after it passes on the others.
  if (signal == SIGINT) std::signal(SIGINT, SIG_DFL);  // A second Ctrl-C ends the program at once.
}

void catch_signals() {
  for (const int signal : {SIGUSR1, SIGTERM, SIGINT}) std::signal(signal, ask_to_stop);
  if (std::signal(SIGHUP, ask_to_stop) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);  // Under nohup.
  // A closed log or a limit on file sizes then fails one write, and not the run.
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
}

/// Infinite for `off`.
double timeout_of(const Arguments& arguments) {
  if (!arguments.has("rank-timeout")) return kUsualTimeout;
  const Value& value = arguments["rank-timeout"];
  if (value.text() == "off") return kInfinity;
  if (seconds_of(value) < kShortestTimeout) value.reject("at least 1s, or off");
  return seconds_of(value);
}

void start_watchdog(Cluster& cluster, double timeout, std::optional<Watchdog>& watchdog) {
  if (cluster.size() == 1 || timeout == kInfinity) return;
  double is_impossible = Watchdog::is_possible() ? 0 : 1;
  cluster.maximum(std::span(&is_impossible, 1));
  if (is_impossible > 0) {
    if (cluster.is_root()) print_warning("this MPI lacks MPI_THREAD_MULTIPLE, so a silent rank will not be noticed.");
    return;
  }
  watchdog.emplace(job_stop, timeout, [timeout, own = cluster.rank()](int rank, const std::string& host) {
    print_message(
        fmt::format("rank {} has heard nothing from rank {} on {} for {:g} s (--rank-timeout), and ends the job.\n"
                    "One of them is frozen, dead or cut off. A run can be resumed from its last checkpoint.",
                    own, rank, host, timeout));
  });
}

ExitStatus status_of(const AgreedFailure& failure) {
  if (failure.kind == AgreedFailure::Kind::stop) return kResumable;
  return failure.kind == AgreedFailure::Kind::bad_input ? kBadInput : kFailed;
}

}  // namespace

OptionGroup job_group() {
  return {"Under mpirun",
          {{"rank-timeout", "TIME", "end the job if a rank is frozen or cut off for so long (5m), or off"}}};
}

ExitStatus run_as_job(const Command* command, const Strings& words) {
  if (command != nullptr && command->stops_on_signals) catch_signals();
  // MPI's start depends on the options, but a fault in them can be reported only after it.
  std::optional<Arguments> arguments;
  double timeout = kInfinity;
  std::exception_ptr fault;
  try {
    if (command == nullptr) refuse("there is no command '{}'. `lgm --help` lists them.", words[0]);
    timeout =
        timeout_of(arguments.emplace(Strings(words.begin() + 1, words.end()), command->options, command->takes_run));
  } catch (const InputError&) {
    fault = std::current_exception();
  }

  const MpiSession session(timeout < kInfinity);
  Cluster cluster(job_stop);
  std::optional<Watchdog> watchdog;
  try {
    cluster.together([&] {
      if (fault) std::rethrow_exception(fault);
    });
    start_watchdog(cluster, timeout, watchdog);
    const ExitStatus status = command->run(cluster, arguments.value());
    // Output that is still in a buffer when another rank exits can be lost.
    cluster.together([&] {
      if (std::fflush(stdout) != 0 && status != kResumable)
        throw std::runtime_error("cannot write to standard output.");
    });
    return status;
  } catch (const AgreedFailure& failure) {
    if (cluster.is_root()) print_message(failure.message);
    cluster.together([] {});
    return status_of(failure);
  } catch (const std::exception& error) {
    // The other ranks may be waiting in any collective.
    print_message(fmt::format("rank {} failed: {}", cluster.rank(), error.what()));
    cluster.abort(kFailed);
  }
}

}  // namespace lgm::cli
