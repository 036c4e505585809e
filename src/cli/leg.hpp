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
std::unique_ptr<RunLock> lock_run(Cluster& cluster, const OutputPath& path, Observer& observer);

/// Collective. All of `train`, or of `resume`, but for reporting.
Status train_leg(Cluster& cluster, const Arguments& arguments, const LegSettings& leg, Observer& observer);
Status resume_leg(Cluster& cluster, const Arguments& arguments, const LegSettings& leg, Observer& observer);

/// Collective. Runs such a function on the run at `path`, and prints its progress and result.
ExitStatus report_leg(Cluster& cluster, const Arguments& arguments, const std::string& path,
                      const std::function<Status(Cluster&, const Arguments&, const LegSettings&, Observer&)>& proceed);

/// Sets the options that a resume may change.
void amend_for_resume(Options& options, const Arguments& arguments);

}  // namespace lgm::cli
