#pragma once

#include "core/options.hpp"
#include "core/output_path.hpp"
#include "data/schema.hpp"

namespace lgm {

struct Converted {
  Index rows = 0;
  Schema schema;
  Strings warnings;
};

/// Writes `options.data` as one HDF5 file, a chunk at a time. It heeds `reading`, `ignore` and `categorical`.
Converted convert(const Options& options, const OutputPath& path);

}  // namespace lgm
