// A command as an MPI job: its signals, its watchdog, and how its failures end it.
#pragma once

#include "cli/command.hpp"

namespace lgm::cli {

/// The options that every command takes.
OptionGroup job_group();

/// Parses the options, starts MPI and calls `command->run` on every rank. `command` is null if `words[0]` names none.
ExitStatus run_as_job(const Command* command, const Strings& words);

}  // namespace lgm::cli
