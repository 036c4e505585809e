// What every reader and writer in this folder does with files, groups and attributes.
#pragma once

#include "core/record.hpp"
#include "hdf5/handle.hpp"

namespace lgm::hdf5 {

Handle open_file(const std::string& path);
Handle create_file(const std::string& path);

/// Creation order lets netCDF append to the file; without times, equal content gives equal bytes.
Handle creation_list(hid_t kind);
Handle text_type(std::size_t size);
void write_attribute(hid_t group, const std::string& name, hid_t type, const void* data);

std::vector<hsize_t> shape_of(hid_t dataset);
/// A range of a dataset's first dimension, as H5Dread and H5Dwrite take it.
struct Slab {
  Handle memory;
  Handle file;
};
Slab select_rows(hid_t dataset, Index first, Index count);

/// The single numbers and fixed-length strings.
Record read_attributes(hid_t object);
/// In the order of their creation if the group keeps it, and otherwise by name, with x2 before x10.
Strings members_of(hid_t group);

}  // namespace lgm::hdf5
