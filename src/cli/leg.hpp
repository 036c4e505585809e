// What `train` and `resume` share: a leg's options, its signals, and the report of its progress.
#pragma once

#include "cli/command.hpp"
#include "train/train.hpp"

namespace lgm::cli {

std::vector<OptionSpec> leg_options();

/// Also makes SIGUSR1, SIGTERM and SIGINT ask for a stop.
LegSettings leg_settings(const Arguments& arguments, const std::string& path);

/// Sets the options that a resume may change.
void amend_for_resume(Options& options, const Arguments& arguments);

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

inline ExitStatus exit_status(Status status) { return status == Status::stopped ? kResumable : kFinished; }

}  // namespace lgm::cli
