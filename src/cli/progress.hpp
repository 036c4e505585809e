#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "services/context.hpp"

namespace lgm::cli {

/// Prints notes, warnings, what a run understood of its data, and a line for each iteration.
class ProgressPrinter final : public Observer {
 public:
  /// With `breaks_silence`, a thread of its own prints a line whenever nothing has been printed for some seconds.
  /// With `is_quiet`, it prints only warnings.
  ProgressPrinter(bool breaks_silence, bool is_quiet);

  void on_start(const Run& run, bool is_streamed) override;
  void on_iteration(const Iteration& iteration, const std::string& stage, const Outlook& outlook) override;
  void on_note(const std::string& message) override;
  void on_warning(const std::string& message) override;

 private:
  void set_activity(std::string activity);
  void break_silence(const std::stop_token& stop);
  /// The seconds that the stage still needs, or NaN.
  double seconds_left(const Outlook& outlook);

  bool is_quiet_;
  double tolerance_ = 0;
  std::string stage_;
  double first_remaining_ = 0;
  double expected_end_ = kNaN;                       ///< A running mean of the estimates, which are rough one by one.
  std::deque<std::pair<Iteration, double>> recent_;  ///< The stage's last few iterations, each with the nats left.

  std::mutex mutex_;
  std::string activity_ = "reading the data";
  std::jthread timer_;
};

}  // namespace lgm::cli
