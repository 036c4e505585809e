#include "cli/progress.hpp"

#include <fmt/format.h>
#include <sched.h>

#include "cli/console.hpp"
#include "services/fitted_model.hpp"

namespace lgm::cli {
ProgressPrinter::ProgressPrinter(bool breaks_silence, bool is_quiet) : is_quiet_(is_quiet) {
  if (breaks_silence && !is_quiet) timer_ = std::jthread([this](const std::stop_token& stop) { break_silence(stop); });
}

void ProgressPrinter::set_activity(std::string activity) {
  const std::scoped_lock lock(mutex_);
  activity_ = std::move(activity);
}

void ProgressPrinter::break_silence(const std::stop_token& stop) {
  constexpr double kLongestSilence = 8;
  const Stopwatch clock;
  std::condition_variable_any never_notified;
  std::unique_lock lock(mutex_);
  while (!never_notified.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); })) {
    if (seconds_of_silence() > kLongestSilence)
      print_progress(fmt::format("   ... {}, {:.0f}s since the start", activity_, clock.seconds()));
  }
}

void ProgressPrinter::on_warning(const std::string& message) { print_warning(message); }

void ProgressPrinter::on_start(const Run& run, bool is_streamed) {
  set_activity(fmt::format("in iteration {}", run.trajectory.size() + 1));
  lines_ = presentation::ProgressLines(run.model.spec);
  const auto model = services::FittedModel::of(run);
  if (!is_quiet_)
    print_message(fmt::format(
        "{}{}\n{}", run.trajectory.empty() ? "" : fmt::format("resuming after iteration {}: ", run.trajectory.size()),
        run.comparison ? fmt::format("choosing among {} candidates", run.comparison->size()) : model->describe(),
        model->describe_data(is_streamed)));
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) < run.legs.back().threads) {
    print_warning(fmt::format("{} threads share {} core(s). Under mpirun, add --bind-to none.", run.legs.back().threads,
                              CPU_COUNT(&cores)));
  }
}

void ProgressPrinter::on_iteration(const Iteration& iteration, const std::string& stage, const Outlook& outlook) {
  if (is_quiet_) return;
  set_activity(fmt::format("in iteration {}", iteration.iteration + 1));
  print_progress(lines_.next(iteration, stage, outlook, is_terminal()));
}

void ProgressPrinter::on_note(const std::string& message) {
  lines_.restart();
  if (!is_quiet_) print_message(message);
}

}  // namespace lgm::cli
