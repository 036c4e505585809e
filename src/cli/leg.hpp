// What `train` and `resume` share: a leg's options, its lock, and the report of its progress.
#pragma once

#include "cli/command.hpp"
#include "store/run_lock.hpp"
#include "train/train.hpp"

namespace lgm::cli {

std::vector<OptionSpec> leg_options();

double seconds_of(const Value& value);

/// Also gives `stop` the time limit.
LegSettings leg_settings(const Arguments& arguments, const std::string& path, Stop& stop);

/// Collective. Only the root gets it.
std::unique_ptr<RunLock> lock_run(Cluster& cluster, const std::string& path);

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
