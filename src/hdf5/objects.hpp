// What every reader and writer in this folder does with files, groups and attributes.
#pragma once

#include "core/record.hpp"
#include "hdf5/handle.hpp"

namespace lgm::hdf5 {

Handle open_file(const std::string& path);
/// The bytes must outlast the handle.
Handle open_image(std::string_view image);
/// It overwrites the file of a Replacement.
/// With `image`, the file is built there and not on the disk. It is complete once the file is closed.
Handle create_file(const std::string& path, std::string* image = nullptr);

/// Creation order lets netCDF append to the file; without times, equal content gives equal bytes.
Handle creation_list(hid_t kind);
Handle text_type(std::size_t size);
void write_attribute(hid_t group, const std::string& name, hid_t type, const void* data);

/// Its chunks have a checksum, and at most `chunk_entries` entries. With 0 it has neither chunks nor a checksum.
Handle create_dataset(hid_t group, const std::string& name, hid_t type, const std::vector<hsize_t>& shape,
                      hsize_t chunk_entries);

/// This is how netCDF starts the attribute NAME of a dimension that has no coordinate.
inline constexpr std::string_view kBareDimensionMark = "This is a netCDF dimension but not a netCDF variable.";
Handle create_bare_dimension(hid_t group, const std::string& name, hsize_t length);

std::vector<hsize_t> shape_of(hid_t dataset);
/// A range of a dataset's first dimension, as H5Dread and H5Dwrite take it.
struct Slab {
  Handle memory;
  Handle file;
};
Slab select_rows(hid_t dataset, Index first, Index count);

bool is_group(hid_t parent, const std::string& path);
bool exists(hid_t parent, const std::string& path);

/// Reads the scalar attributes. A string of variable length has no checksum, so only a foreign file's is read.
Record read_attributes(hid_t object, bool is_foreign = false);
/// Empty unless there is a text of this name.
std::string text_attribute(const Record& attributes, const std::string& name);
/// Empty unless there are numbers of this name.
std::vector<double> number_attribute(hid_t object, const std::string& name);
/// In the order of their creation if the group keeps it, and otherwise by name, with x2 before x10.
Strings members_of(hid_t group);

}  // namespace lgm::hdf5
