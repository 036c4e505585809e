#pragma once

#include "core/output_path.hpp"
#include "core/spec.hpp"
#include "data/formats/source.hpp"
#include "data/schema.hpp"

namespace lgm {

struct Converted {
  Index rows = 0;
  Schema schema;
  Strings warnings;
};

/// Writes `spec.data.files` as one HDF5 file, a chunk at a time. It heeds `reading`, `ignore` and `categorical`.
Converted convert(const Spec& spec, const OutputPath& path);

/// Opens the first or the next part of the data, or returns null after the last. It sets `file` to that of the part.
using NextPart = std::function<std::unique_ptr<Source>(Index& file, const Numbered& numbered, bool is_first)>;
/// The same for files that something else reads, a part at a time.
Converted convert(const Spec& spec, const OutputPath& path, const NextPart& next_part);

}  // namespace lgm
