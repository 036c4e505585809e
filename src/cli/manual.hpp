// The help, the man page and the bash completion, all from the commands' tables of options.
#pragma once

#include "cli/command.hpp"

namespace lgm::cli {

std::string overview(const std::vector<Command>& commands);
std::string help_for(const Command& command);
std::string man_page(const std::vector<Command>& commands);
std::string bash_completion(const std::vector<Command>& commands);

}  // namespace lgm::cli
