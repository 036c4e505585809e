#pragma once

#include "data/convert.hpp"
#include "services/context.hpp"

namespace lgm::services {

/// Reads a format that only the caller knows. It gives the first or the next rows of this file, or nothing at its end.
using ReadBatch = std::function<std::optional<TableView>(const std::string& path, bool is_first)>;

/// Writes --data as one HDF5 file. The root does the work, and only it gets the result.
Converted convert(Context& context, const Arguments& arguments, const std::string& path,
                  const ReadBatch& read_batch = {});

std::vector<OptionGroup> convert_options();

}  // namespace lgm::services
