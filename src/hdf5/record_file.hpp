// A Record as an HDF5 file: groups are groups, scalars are attributes, and arrays are checksummed datasets with
// named dimensions, as netCDF and xarray expect them.
#pragma once

#include "core/record.hpp"

namespace lgm::hdf5 {

/// Replaces `path` atomically.
void write_record(const std::string& path, const Record& record);

/// Everything but the Labels, the names of dimensions, and the root's group `skipped`.
Record read_record(const std::string& path, const std::string& skipped);
/// Part of what was written as Slabs, whose rows must have `row_size` numbers.
std::vector<double> read_slab(const std::string& path, const std::string& name, Index first, Index count,
                              Index row_size);

/// Whether this is an HDF5 file whose root has that group or dataset.
bool has_member(const std::string& path, const std::string& name);

}  // namespace lgm::hdf5
