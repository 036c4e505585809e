#pragma once

#include "services/use_options.hpp"

namespace lgm::cli {

enum ExitStatus { kFinished = 0, kFailed = 1, kBadInput = 2, kResumable = 75 };

inline constexpr std::size_t kAnyRuns = 1000;

struct Command {
  std::string name;
  std::string summary;
  std::string usage;
  std::string examples;
  std::size_t most_runs;  ///< How many run files may follow the command. If it takes any, it needs one.
  std::vector<OptionGroup> options;
  /// Carries out the command. `run_as_job` calls it on every rank.
  ExitStatus (*run)(services::Context& context, const Arguments& arguments);
  bool stops_on_signals = false;  ///< Whether a signal makes it write a checkpoint, in place of ending it at once.
};

Command train_command();
Command select_command();
Command resume_command();
Command predict_command();
Command evaluate_command();
Command effects_command();
Command anova_command();
Command certify_command();
Command inspect_command();
Command convert_command();
Command simulate_command();

inline const Option kJsonOption{"json", "", "print the result as one JSON object"};

/// Adds options to the first group.
inline std::vector<OptionGroup> with_options(std::vector<OptionGroup> groups, const std::vector<Option>& more) {
  groups[0].options.insert(groups[0].options.end(), more.begin(), more.end());
  return groups;
}

/// Collective. Reads a model that is about to be used, and warns if it is not one to rely on.
std::unique_ptr<services::FittedModel> load_model(services::Context& context, const std::string& path);

}  // namespace lgm::cli
