// A Record as an HDF5 file: groups are groups, scalars are attributes, and arrays are checksummed datasets with
// named dimensions, as netCDF and xarray expect them.
#pragma once

#include "core/record.hpp"

namespace lgm::hdf5 {

/// Replaces `path` atomically.
void write_record(const std::string& path, const Record& record);

/// Everything but the Labels and the names of dimensions.
Record read_record(const std::string& path);

/// Whether this is an HDF5 file whose root has that group or dataset.
bool has_member(const std::string& path, const std::string& name);

}  // namespace lgm::hdf5
