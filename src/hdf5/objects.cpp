#include "hdf5/objects.hpp"

#include <algorithm>
#include <cstring>

namespace lgm::hdf5 {
namespace {

using NamesByCreation = std::vector<std::pair<std::int64_t, std::string>>;

/// For H5_ITER_NATIVE. When asked for an order, HDF5 1.10 crashes on a damaged list, so the sorting is ours.
template <class Info>
herr_t collect_name(hid_t /*parent*/, const char* name, const Info* info, void* names) {
  static_cast<NamesByCreation*>(names)->emplace_back(info->corder_valid ? info->corder : 0, name);
  return 0;
}

template <class Number>
Number read_number(hid_t attribute, hid_t type) {
  Number value{};
  checked(H5Aread(attribute, type, &value));
  return value;
}

void read_attribute(hid_t group, const std::string& name, Record& record) {
  const Handle attribute(H5Aopen(group, name.c_str(), H5P_DEFAULT));
  if (H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute))) != 1) return;
  const Handle type(H5Aget_type(attribute));
  const H5T_class_t kind = H5Tget_class(type);
  if (kind == H5T_INTEGER) record.set(name, read_number<Index>(attribute, H5T_NATIVE_INT64));
  if (kind == H5T_FLOAT) record.set(name, read_number<double>(attribute, H5T_NATIVE_DOUBLE));
  if (kind == H5T_STRING && checked(H5Tis_variable_str(type)) == 0) {
    std::string text(H5Tget_size(type), '\0');
    checked(H5Aread(attribute, type, text.data()));
    record.set(name, text.substr(0, text.find('\0')));
  }
}

}  // namespace

Handle open_file(const std::string& path) {
  prepare_library();
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  checked(H5Pset_file_locking(access, false, true));  // Many shared file systems have no locks.
  return Handle(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access));
}

Handle create_file(const std::string& path) {
  prepare_library();
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  checked(H5Pset_libver_bounds(access, H5F_LIBVER_V110, H5F_LIBVER_V110));  // Checksums all the metadata.
  checked(H5Pset_file_locking(access, false, true));                        // Nobody else knows this name.
  return Handle(H5Fcreate(path.c_str(), H5F_ACC_EXCL, creation_list(H5P_FILE_CREATE), access));
}

Handle creation_list(hid_t kind) {
  constexpr unsigned kOrder = H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED;
  Handle list(H5Pcreate(kind));
  if (kind != H5P_DATASET_CREATE) checked(H5Pset_link_creation_order(list, kOrder));
  checked(H5Pset_attr_creation_order(list, kOrder));
  checked(H5Pset_obj_track_times(list, false));
  return list;
}

Handle text_type(std::size_t size) {
  Handle type(H5Tcopy(H5T_C_S1));
  checked(H5Tset_size(type, size));
  checked(H5Tset_cset(type, H5T_CSET_UTF8));
  return type;
}

void write_attribute(hid_t group, const std::string& name, hid_t type, const void* data) {
  Handle attribute(H5Acreate2(group, name.c_str(), type, Handle(H5Screate(H5S_SCALAR)), H5P_DEFAULT, H5P_DEFAULT));
  checked(H5Awrite(attribute, type, data));
  attribute.close();
}

std::vector<hsize_t> shape_of(hid_t dataset) {
  const Handle space(H5Dget_space(dataset));
  std::vector<hsize_t> shape(checked(H5Sget_simple_extent_ndims(space)));
  checked(H5Sget_simple_extent_dims(space, shape.data(), nullptr));
  return shape;
}

Slab select_rows(hid_t dataset, Index first, Index count) {
  std::vector<hsize_t> size = shape_of(dataset);
  std::vector<hsize_t> start(size.size());
  start.at(0) = first;
  size[0] = count;
  Slab slab{Handle(H5Screate_simple(static_cast<int>(size.size()), size.data(), nullptr)),
            Handle(H5Dget_space(dataset))};
  checked(H5Sselect_hyperslab(slab.file, H5S_SELECT_SET, start.data(), nullptr, size.data(), nullptr));
  return slab;
}

Record read_attributes(hid_t object) {
  Record record;
  NamesByCreation found;
  checked(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect_name<H5A_info_t>, &found));
  for (const auto& entry : found) read_attribute(object, entry.second, record);
  return record;
}

Strings members_of(hid_t group) {
  NamesByCreation found;
  checked(H5Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect_name<H5L_info_t>, &found));
  std::ranges::sort(found, [](const auto& a, const auto& b) {
    return a.first != b.first ? a.first < b.first : strverscmp(a.second.c_str(), b.second.c_str()) < 0;
  });
  Strings names;
  for (auto& entry : found) names.push_back(std::move(entry.second));
  return names;
}

}  // namespace lgm::hdf5
