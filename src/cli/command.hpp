#pragma once

#include "services/context.hpp"

namespace lgm::cli {

enum ExitStatus { kFinished = 0, kFailed = 1, kBadInput = 2, kResumable = 75 };

struct Command {
  std::string name;
  std::string summary;
  std::string usage;
  std::string examples;
  bool takes_run;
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
Command certify_command();
Command inspect_command();
Command convert_command();
Command simulate_command();

inline const Option kJsonOption{"json", "", "print the result as one JSON object"};
inline const Option kMissingOption{"missing", "RULE", "error, drop or impute (as in training)", names_of(Missing{})};

/// Collects the options that describe the data on which a fitted model is used.
inline services::Data data_of(const Arguments& arguments) {
  const DataSpec given = with_arguments({}, arguments).data;
  return {given.files, given.reading, arguments.has("missing") ? std::optional(given.missing) : std::nullopt,
          arguments.read("memory", &Value::bytes)};
}

}  // namespace lgm::cli
