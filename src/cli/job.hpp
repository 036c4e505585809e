// A command as an MPI job: its signals, its watchdog, and how its failures end it.
#pragma once

#include "cli/command.hpp"

namespace lgm::cli {

/// Every command takes these.
OptionGroup job_group();

/// `command` is null if there is none of the name `words[0]`.
ExitStatus run_as_job(const Command* command, const Strings& words);

}  // namespace lgm::cli
