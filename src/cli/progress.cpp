#include "cli/progress.hpp"

#include <fmt/format.h>
#include <sched.h>

#include "cli/console.hpp"
#include "services/fitted_model.hpp"

namespace lgm::cli {
namespace {

std::string rough_duration(double seconds) {
  if (seconds < 90) return fmt::format("{:.0f}s", seconds);
  return seconds < 5400 ? fmt::format("{:.0f}m", seconds / 60) : fmt::format("{:.1f}h", seconds / 3600);
}

}  // namespace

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
      print_progress(fmt::format("   ... {}, {} since the start", activity_, rough_duration(clock.seconds())));
  }
}

/// Without an estimate of the passes, it assumes that the nats left go on falling by the same factor each second.
double ProgressPrinter::seconds_left(const Outlook& outlook) {
  constexpr double kNewestShare = 0.25;
  const auto& [first, first_nats] = recent_.front();
  const Iteration& last = recent_.back().first;
  const double share = std::isnan(outlook.passes)
                           ? std::log(outlook.nats / tolerance_) / std::log(first_nats / outlook.nats)
                           : outlook.passes / (last.passes - first.passes);
  const double seconds = share * (last.seconds - first.seconds);
  if (!(seconds > 0 && std::isfinite(seconds))) return kNaN;
  const double end = last.seconds + seconds;
  expected_end_ = expected_end_ > last.seconds ? std::lerp(expected_end_, end, kNewestShare) : end;
  return std::min(expected_end_ - last.seconds, outlook.seconds_allowed);
}

void ProgressPrinter::on_warning(const std::string& message) { print_warning(message); }

void ProgressPrinter::on_start(const Run& run, bool is_streamed) {
  set_activity(fmt::format("in iteration {}", run.trajectory.size() + 1));
  tolerance_ = run.model.spec.solver.tolerance;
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
  constexpr std::size_t kMostRecent = 6;
  const double remaining = outlook.nats;
  set_activity(fmt::format("in iteration {}", iteration.iteration + 1));
  if (std::exchange(stage_, stage) != stage) {
    first_remaining_ = remaining;
    expected_end_ = kNaN;
    recent_.clear();
  }
  recent_.emplace_back(iteration, remaining);
  if (recent_.size() > kMostRecent) recent_.pop_front();

  std::string line = fmt::format("{:4} {:6.1f}s  {}  objective {:.8g}", iteration.iteration, iteration.seconds, stage,
                                 iteration.objective);
  if (outlook.eta) line += fmt::format("  eta {:g}", *outlook.eta);
  if (!std::isnan(iteration.validation_risk)) line += fmt::format("  validation {:.5f}", iteration.validation_risk);
  if (!std::isnan(iteration.test.bayes)) line += fmt::format("  test {:.5f}", iteration.test.bayes);
  if (std::isfinite(remaining)) line += fmt::format("  left {:.1e}", remaining);
  if (const double seconds = seconds_left(outlook); seconds >= 1)
    line += fmt::format("  ~{} to go", rough_duration(seconds));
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

void ProgressPrinter::on_note(const std::string& message) {
  stage_.clear();
  if (!is_quiet_) print_message(message);
}

}  // namespace lgm::cli
