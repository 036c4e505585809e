#pragma once

#include "spec/arguments.hpp"

namespace lgm::cli {

/// The command line overrides a --config file. With `takes_run`, one word that belongs to no option is the run file,
/// and becomes the argument "run".
Arguments parse_command_line(const Strings& words, const std::vector<OptionGroup>& groups, bool takes_run);

std::string describe_options(const std::vector<OptionGroup>& groups);

}  // namespace lgm::cli
