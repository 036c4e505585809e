#include <array>

#include "hdf5/handle.hpp"
#include "hdf5/record_file.hpp"

namespace lgm::hdf5 {
namespace {

template <class Info>
herr_t collect_name(hid_t /*parent*/, const char* name, const Info* /*info*/, void* names) {
  static_cast<Strings*>(names)->emplace_back(name);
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

void read_dataset(hid_t dataset, const std::string& name, Record& record) {
  const Handle type(H5Dget_type(dataset));
  const H5T_class_t kind = H5Tget_class(type);
  const Handle space(H5Dget_space(dataset));
  const int rank = checked(H5Sget_simple_extent_ndims(space));
  // Bare dimensions are the only datasets that are not eight bytes wide.
  if ((kind != H5T_FLOAT && kind != H5T_INTEGER) || H5Tget_size(type) != sizeof(double) || rank < 1 || rank > 2) return;
  std::array<hsize_t, 2> shape{1, 1};
  checked(H5Sget_simple_extent_dims(space, shape.data(), nullptr));
  Matrix by_rows(static_cast<Index>(shape[1]), static_cast<Index>(shape[0]));
  if (by_rows.size() > 0) checked(H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, by_rows.data()));
  record.set(name, Array{by_rows.transpose(), Strings(rank), kind == H5T_INTEGER});
}

Record read_group(hid_t group) {
  Record record;
  Strings names;
  checked(H5Aiterate2(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, collect_name<H5A_info_t>, &names));
  for (const std::string& name : names) read_attribute(group, name, record);
  names.clear();
  checked(H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, collect_name<H5L_info_t>, &names));
  for (const std::string& name : names) {
    const Handle object(H5Oopen(group, name.c_str(), H5P_DEFAULT));
    if (H5Iget_type(object) == H5I_GROUP) record.set_group(name, read_group(object));
    if (H5Iget_type(object) == H5I_DATASET) read_dataset(object, name, record);
  }
  return record;
}

}  // namespace

Record read_record(const std::string& path) {
  prepare_library();
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  checked(H5Pset_file_locking(access, false, true));  // A file is replaced, never changed.
  const Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access));
  return read_group(Handle(H5Gopen2(file, "/", H5P_DEFAULT)));
}

}  // namespace lgm::hdf5
