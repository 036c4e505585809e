#pragma once

#include "core/output_path.hpp"
#include "core/spec.hpp"
#include "data/schema.hpp"

namespace lgm {

struct Converted {
  Index rows = 0;
  Schema schema;
  Strings warnings;
};

/// Writes `spec.data.files` as one HDF5 file, a chunk at a time. It heeds `reading`, `ignore` and `categorical`.
Converted convert(const Spec& spec, const OutputPath& path);

}  // namespace lgm
