#pragma once

#include "spec/arguments.hpp"

namespace lgm::cli {

/// The command line overrides a --config file. Up to `most_runs` words that belong to no option are run files,
/// and become the argument "run".
Arguments parse_command_line(const Strings& words, const std::vector<OptionGroup>& groups, std::size_t most_runs);

std::string describe_options(const std::vector<OptionGroup>& groups);

}  // namespace lgm::cli
