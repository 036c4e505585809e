#pragma once

#include "services/context.hpp"

namespace lgm::services {

/// Refuses a path that is one of `inputs`, or a part of a folder among them.
OutputPath output_path(const std::string& path, const Strings& inputs);

/// The same for an output that is no run. Before any work is done, it also refuses a path that cannot be written or
/// that holds a run, and removes what killed jobs left there.
OutputPath prepare_output(Context& context, const std::string& path, const Strings& inputs);

}  // namespace lgm::services
