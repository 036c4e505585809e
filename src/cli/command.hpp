#pragma once

#include "cli/arguments.hpp"
#include "cluster/cluster.hpp"

namespace lgm::cli {

enum ExitStatus { kFinished = 0, kFailed = 1, kBadInput = 2, kResumable = 75 };

struct Command {
  std::string name;
  std::string summary;
  std::string usage;
  std::string examples;
  bool takes_run;
  std::vector<OptionGroup> options;
  /// Collective.
  ExitStatus (*run)(Cluster& cluster, const Arguments& arguments);
  bool stops_on_signals = false;  ///< With a checkpoint.
};

Command train_command();
Command select_command();
Command resume_command();
Command predict_command();
Command evaluate_command();
Command certify_command();
Command inspect_command();
Command convert_command();
Command simulate_command();

// Options that several commands share.
inline const OptionSpec kJsonOption{"json", "", "print the result as one JSON object"};
inline const OptionSpec kThreadsOption{"threads", "N", "threads in each rank (1); give mpirun --bind-to none"};

inline int threads_of(const Arguments& arguments) {
  return arguments.has("threads") ? static_cast<int>(arguments["threads"].whole(1, 4096)) : 1;
}

}  // namespace lgm::cli
