// A Record as an HDF5 file: groups are groups, scalars are attributes, and arrays are checksummed datasets with
// named dimensions, as netCDF and xarray expect them.
#pragma once

#include "core/atomic_file.hpp"
#include "core/record.hpp"

namespace lgm::hdf5 {

/// Replaces the file atomically.
void write_record(const Destination& destination, const Record& record);
/// The bytes that the file would have.
std::string image_of(const Record& record);

/// A file to read. If it has an image, those bytes take the place of the file, and the path is only a name.
struct FileOrImage {
  std::string path;
  std::string_view image = {};
};

/// Everything but the Labels, the names of dimensions, and the groups with a name in `skipped`. Throws if it is
/// damaged. The vectors at the paths in `left_in_file` are checked too, but become Slabs, which read the file anew.
Record read_record(const FileOrImage& source, const Strings& skipped, const Strings& left_in_file = {});
/// The attributes of the root alone.
Record read_header(const FileOrImage& source);
/// One of the pieces in which Slabs were written, whose rows must have `row_size` numbers.
std::vector<double> read_slab(const std::string& path, const std::string& name, Index first, Index count,
                              Index row_size);

/// Whether this is an HDF5 file with the groups that every run has.
bool is_run_file(const std::string& path);

}  // namespace lgm::hdf5
