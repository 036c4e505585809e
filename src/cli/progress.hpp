#pragma once

#include <condition_variable>

#include <mutex>
#include <thread>

#include "presentation/progress_lines.hpp"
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
  bool is_quiet_;
  presentation::ProgressLines lines_;

  std::mutex mutex_;
  std::string activity_ = "reading the data";
  std::jthread timer_;
};

}  // namespace lgm::cli
