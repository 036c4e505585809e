#pragma once

#include "data/convert.hpp"
#include "services/context.hpp"

namespace lgm::services {

/// Writes --data as one HDF5 file. The root does the work, and only it gets the result.
Converted convert(Context& context, const Arguments& arguments, const std::string& path);

}  // namespace lgm::services
