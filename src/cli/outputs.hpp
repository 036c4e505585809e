// Where a command's outputs are opened.
#pragma once

#include "cli/arguments.hpp"
#include "core/output_path.hpp"

namespace lgm::cli {

/// Refuses a path that is one of the files that the options name, or one of `run_inputs`.
OutputPath output_path(const std::string& path, const Arguments& arguments, Strings run_inputs = {});

/// For the root, before the work on an output that is no run. It refuses a path that cannot be written or that holds a
/// run, clears what killed jobs left there, and warns of a path in a folder of parts that the command reads.
void prepare_output(const OutputPath& path, const Arguments& arguments);

}  // namespace lgm::cli
