#include "hdf5/objects.hpp"

#include <algorithm>
#include <cstring>

#include <fmt/format.h>
#include <hdf5_hl.h>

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

void read_attribute(hid_t group, const std::string& name, bool is_foreign, Record& record) {
  const Handle attribute(H5Aopen(group, name.c_str(), H5P_DEFAULT));
  if (H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute))) != 1) return;
  const Handle type(H5Aget_type(attribute));
  const H5T_class_t kind = H5Tget_class(type);
  if (kind == H5T_INTEGER) record.set(name, read_number<Index>(attribute, H5T_NATIVE_INT64));
  if (kind == H5T_FLOAT) record.set(name, read_number<double>(attribute, H5T_NATIVE_DOUBLE));
  if (kind != H5T_STRING) return;
  if (checked(H5Tis_variable_str(type)) > 0) {
    char* text = nullptr;
    if (is_foreign) checked(H5Aread(attribute, type, &text));
    const std::unique_ptr<char, decltype(&H5free_memory)> owner(text, H5free_memory);
    if (owner) record.set(name, std::string(text));
  } else {
    std::string text(H5Tget_size(type), '\0');
    checked(H5Aread(attribute, type, text.data()));
    record.set(name, text.substr(0, text.find('\0')));
  }
}

/// H5Fget_file_image gives a superblock with a wrong checksum, so the core driver works in the caller's own buffer.
void keep_in_memory(hid_t access, std::string& image) {
  constexpr std::size_t kGrowthBytes = 1 << 12;
  H5FD_file_image_callbacks_t callbacks{};
  callbacks.image_realloc = [](void* /*old*/, std::size_t size, H5FD_file_image_op_t /*op*/, void* buffer) -> void* {
    try {
      static_cast<std::string*>(buffer)->resize(size);
      return static_cast<std::string*>(buffer)->data();
    } catch (const std::bad_alloc&) {
      return nullptr;
    }
  };
  callbacks.image_free = [](void* /*old*/, H5FD_file_image_op_t /*op*/, void* /*buffer*/) { return herr_t{0}; };
  callbacks.udata_copy = [](void* buffer) { return buffer; };
  callbacks.udata_free = [](void* /*buffer*/) { return herr_t{0}; };
  callbacks.udata = &image;
  checked(H5Pset_fapl_core(access, kGrowthBytes, false));
  checked(H5Pset_file_image_callbacks(access, &callbacks));
}

}  // namespace

Handle open_file(const std::string& path) {
  silence_errors();
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  checked(H5Pset_file_locking(access, false, true));  // Many shared file systems have no locks.
  return Handle(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access));
}

Handle open_image(std::string_view image) {
  silence_errors();
  return Handle(H5LTopen_file_image(const_cast<char*>(image.data()), image.size(),
                                    H5LT_FILE_IMAGE_DONT_COPY | H5LT_FILE_IMAGE_DONT_RELEASE));
}

Handle create_file(const std::string& path, std::string* image) {
  silence_errors();
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  if (image != nullptr) keep_in_memory(access, *image);
  checked(H5Pset_libver_bounds(access, H5F_LIBVER_V110, H5F_LIBVER_V110));  // Checksums all the metadata.
  checked(H5Pset_file_locking(access, false, true));                        // The file is private.
  return Handle(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation_list(H5P_FILE_CREATE), access));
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

Handle create_dataset(hid_t group, const std::string& name, hid_t type, const std::vector<hsize_t>& shape,
                      hsize_t chunk_entries) {
  const int rank = static_cast<int>(shape.size());
  const Handle list = creation_list(H5P_DATASET_CREATE);
  const Handle access(H5Pcreate(H5P_DATASET_ACCESS));
  if (chunk_entries > 0 && std::ranges::min(shape) > 0) {
    std::vector<hsize_t> chunk = shape;
    hsize_t room = chunk_entries;
    // Every chunk takes its full room in the file, so an axis is cut into equal parts.
    for (int k = rank - 1; k >= 0; --k) room /= chunk[k] = (chunk[k] - 1) / ((chunk[k] - 1) / room + 1) + 1;
    checked(H5Pset_chunk(list, rank, chunk.data()));
    checked(H5Pset_fletcher32(list));
    checked(H5Pset_chunk_cache(access, H5D_CHUNK_CACHE_NSLOTS_DEFAULT, chunk_entries * H5Tget_size(type), 1));
  }
  const Handle space(H5Screate_simple(rank, shape.data(), nullptr));
  return Handle(H5Dcreate2(group, name.c_str(), type, space, H5P_DEFAULT, list, access));
}

Handle create_bare_dimension(hid_t group, const std::string& name, hsize_t length) {
  Handle scale = create_dataset(group, name, H5T_IEEE_F32LE, {length}, 0);
  checked(H5DSset_scale(scale, fmt::format("{}{:10}", kBareDimensionMark, length).c_str()));
  return scale;
}

bool is_group(hid_t parent, const std::string& path) {
  return H5Iget_type(Handle(H5Oopen(parent, path.c_str(), H5P_DEFAULT))) == H5I_GROUP;
}

bool exists(hid_t parent, const std::string& path) {
  return path == "/" || H5Lexists(parent, path.c_str(), H5P_DEFAULT) > 0;
}

std::string text_attribute(const Record& attributes, const std::string& name) {
  const auto found = attributes.values().find(name);
  const auto* text = found == attributes.values().end() ? nullptr : std::get_if<std::string>(found->second.get());
  return text == nullptr ? "" : *text;
}

std::vector<double> number_attribute(hid_t object, const std::string& name) {
  if (checked(H5Aexists(object, name.c_str())) == 0) return {};
  const Handle attribute(H5Aopen(object, name.c_str(), H5P_DEFAULT));
  const H5T_class_t kind = H5Tget_class(Handle(H5Aget_type(attribute)));
  if (kind != H5T_INTEGER && kind != H5T_FLOAT && kind != H5T_ENUM) return {};
  std::vector<double> values(checked(H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute)))));
  if (!values.empty()) checked(H5Aread(attribute, H5T_NATIVE_DOUBLE, values.data()));
  return values;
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

Record read_attributes(hid_t object, bool is_foreign) {
  Record record;
  NamesByCreation found;
  checked(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect_name<H5A_info_t>, &found));
  for (const auto& entry : found) read_attribute(object, entry.second, is_foreign, record);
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
