// The options that define a run: their help, their parsing, and the combinations that are refused.
#pragma once

#include "cli/arguments.hpp"
#include "core/options.hpp"

namespace lgm::cli {

std::vector<OptionGroup> train_option_groups();

/// `options` with every option of `arguments` set.
Options with_arguments(Options options, const Arguments& arguments);

/// Refuses an option that would have no effect, and a combination that has no meaning.
void check_combinations(const Options& options, const Arguments& arguments);

/// The options for a run that starts from one with the options `earlier`, whose model it keeps.
Options options_from_earlier(const Options& earlier, const Arguments& arguments);

/// Refuses any of `arguments` that would change the course of the run with these options.
void require_same_run(const Options& stored, const Arguments& arguments, const std::string& path);

}  // namespace lgm::cli
