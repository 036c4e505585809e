#include "cli/job.hpp"

#include <atomic>
#include <csignal>
#include <optional>

#include <poll.h>
#include <unistd.h>

#include "cli/command_line.hpp"
#include "cli/console.hpp"
#include "cli/progress.hpp"
#include "cluster/mpi/mpi_session.hpp"
#include "cluster/mpi/watchdog.hpp"
#include "core/atomic_file.hpp"
#include "core/error.hpp"
#include "presentation/time_summary.hpp"

namespace lgm::cli {
namespace {

constexpr double kUsualTimeout = 300;
constexpr double kShortestTimeout = 1;

Stop job_stop;
std::atomic<bool> reports_signals = false;

void ask_to_stop(int signal) {
  job_stop.ask(signal == SIGUSR1 ? Stop::kSoon : Stop::kAtOnce);  // mpirun kills 1 s after SIGTERM, SIGINT or SIGHUP.
  if (signal == SIGINT) std::signal(SIGINT, SIG_DFL);             // A second Ctrl-C ends the program at once.
}

/// The signal handler of a command that keeps no checkpoint. It calls only what is safe in a signal handler.
void end_at_once(int signal) {
  remove_live_temporaries();
  constexpr std::string_view kMessage = "lgm: stopped by a signal. No unfinished output is left.\n";
  if (reports_signals) std::ignore = ::write(STDERR_FILENO, kMessage.data(), kMessage.size());
  // mpirun kills every rank once one has died, so the others give the root time to tidy up and to report.
  constexpr int kMillisecondsForRoot = 1000;
  if (!reports_signals) ::poll(nullptr, 0, kMillisecondsForRoot);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

/// `is_under_nohup` is whether SIGHUP was ignored when the program began.
void catch_signals(bool with_checkpoint, bool is_under_nohup) {
  const auto handler = with_checkpoint ? ask_to_stop : end_at_once;
  for (const int signal : {SIGUSR1, SIGTERM, SIGINT}) std::signal(signal, handler);
  std::signal(SIGHUP, is_under_nohup ? SIG_IGN : handler);
  // A limit on file sizes, or a closed log, then fails one write and does not kill the run.
  std::signal(SIGXFSZ, SIG_IGN);
  if (with_checkpoint) std::signal(SIGPIPE, SIG_IGN);
}

/// The seconds of --rank-timeout, which are infinite for `off`.
double timeout_of(const Arguments& arguments) {
  if (!arguments.has("rank-timeout")) return kUsualTimeout;
  const Value& value = arguments["rank-timeout"];
  if (value.text() == "off") return kInfinity;
  if (value.seconds() < kShortestTimeout) value.reject("at least 1s, or off");
  return value.seconds();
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
          {{"rank-timeout", "TIME", "end the job if a rank is frozen or cut off for so long (5m), or off"},
           {"critical-path", "", "at the end, say how long the command takes if each rank has a core"}}};
}

ExitStatus run_as_job(const Command* command, const Strings& words) {
  const bool with_checkpoint = command != nullptr && command->stops_on_signals;
  const bool is_under_nohup = std::signal(SIGHUP, SIG_IGN) == SIG_IGN;
  catch_signals(with_checkpoint, is_under_nohup);
  // The options are parsed first, because they decide how MPI starts. An error in them is held until MPI is running, so
  // that only one rank reports it.
  std::optional<Arguments> arguments;
  double timeout = kInfinity;
  std::exception_ptr fault;
  try {
    if (command == nullptr) refuse("there is no command '{}'. `lgm --help` lists them.", words[0]);
    arguments = parse_command_line({words.begin() + 1, words.end()}, command->options, command->most_runs);
    timeout = timeout_of(*arguments);
  } catch (const InputError&) {
    fault = std::current_exception();
  }

  const MpiSession session(timeout < kInfinity);
  catch_signals(with_checkpoint, is_under_nohup);  // UCX takes SIGHUP for itself while MPI starts.
  if (const auto& [message, is_first] = session.foreign_launcher(); !message.empty()) {
    if (is_first) print_message(message);
    return kBadInput;
  }

  Cluster cluster(job_stop, MpiSession::world());
  reports_signals = cluster.is_root();
  std::optional<Watchdog> watchdog;
  ExitStatus status = kFinished;
  try {
    cluster.run([&] {
      cluster.together([&] {
        if (fault) std::rethrow_exception(fault);
      });
      start_watchdog(cluster, timeout, watchdog);
      ProgressPrinter printer(with_checkpoint && cluster.is_root(), arguments.value().has("quiet"));
      services::Context context{cluster, printer, services::threads_of(arguments.value())};
      reserve_blas_workspace(context.threads);
      status = command->run(context, arguments.value());
      if (arguments.value().has("critical-path")) {
        const Times path = cluster.critical_path();
        if (cluster.is_root()) print_message(presentation::describe_critical_path(path));
      }
      // Output that is still in a buffer when another rank exits can be lost.
      if (std::fflush(stdout) != 0 && status != kResumable)
        throw std::runtime_error("cannot write to standard output.");
    });
  } catch (const AgreedFailure& failure) {
    if (cluster.is_root()) print_message(failure.message);
    cluster.wait_for_all();
    status = status_of(failure);
  }
  reports_signals = false;  // mpirun ends the other ranks once one has exited with a failure.
  return status;
}

}  // namespace lgm::cli
