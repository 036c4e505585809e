#pragma once

#include "services/context.hpp"

namespace lgm::services {

/// Refuses a path that is one of `inputs`, or a data file inside a folder that `inputs` names.
OutputPath output_path(const std::string& path, const Strings& inputs);

/// As `output_path`, for an output other than a run file. Before any work is done, it also refuses a path that cannot
/// be written or that holds a run, and removes temporary files that killed jobs left there.
OutputPath prepare_output(Context& context, const std::string& path, const Strings& inputs);

}  // namespace lgm::services
