// Well-formed HDF5 files of any shapes, types and content. Damaged bytes would only test the HDF5 library.

#include "hdf5/objects.hpp"
#include "read_all.hpp"

namespace lgm::hdf5 {
namespace {

class Builder {
 public:
  explicit Builder(std::string_view bytes) : bytes_(bytes) {}

  void build(const std::string& path) {
    const Handle file = create_file(path);
    const Index version = take(3);
    if (version > 0) write_attribute(file, "lgm_data_version", H5T_NATIVE_INT64, &version);
    const std::array names{
        Strings{"X", "y", "Z", "group/a", "__categories/y"},
        Strings{"columns/y", "columns/c", "levels/c", "profile/ends", "sparse/indices", "sparse/values"},
        Strings{"table", "names", "kinds", "level_ends", "levels"}};
    for (const std::string& name : names.at(version)) {
      if (take(8) < 7) add_dataset(file, name);
    }
  }

 private:
  unsigned take(unsigned below) {
    if (bytes_.empty()) return 0;
    const auto byte = static_cast<unsigned char>(bytes_[0]);
    bytes_.remove_prefix(1);
    return byte % below;
  }

  Handle any_type(bool may_nest) {
    const std::array plain{H5T_STD_I8LE, H5T_STD_I32LE, H5T_STD_U64BE, H5T_IEEE_F32LE, H5T_IEEE_F64LE, H5T_STD_B8LE};
    const unsigned kind = take(may_nest ? 9 : 8);
    if (kind < plain.size()) return Handle(H5Tcopy(plain.at(kind)));
    if (kind == 6) return text_type(1 + take(12));
    Handle type(kind == 7 ? H5Tenum_create(H5T_STD_I8LE) : H5Tcreate(H5T_COMPOUND, 32));
    for (const char k : {'\0', '\1'}) {
      const char* name = k == 0 ? "x1" : "TRUE";
      checked(kind == 7 ? H5Tenum_insert(type, name, &k) : H5Tinsert(type, name, k == 0 ? 0 : 16, any_type(false)));
    }
    return type;
  }

  void add_dataset(hid_t file, const std::string& name) {
    const Handle type = any_type(true);
    std::vector<hsize_t> shape((take(4) + 1) % 4);
    for (hsize_t& length : shape) length = (take(5) + 3) % 5;
    const Handle space(H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr));
    const Handle links(H5Pcreate(H5P_LINK_CREATE));
    checked(H5Pset_create_intermediate_group(links, 1));
    const Handle dataset(H5Dcreate2(file, name.c_str(), type, space, links, H5P_DEFAULT, H5P_DEFAULT));
    const Index number = take(2);
    for (const char* attribute : {"categorical", "units", "rhdf5-NA.OK", "_FillValue", "scale_factor"}) {
      if (take(4) == 3) write_attribute(dataset, attribute, H5T_NATIVE_INT64, &number);
    }
    if (take(8) < 7) write_attribute(dataset, "name", text_type(2), &name.back());
    std::string content(H5Sget_simple_extent_npoints(space) * H5Tget_size(type), '\0');
    for (char& byte : content) byte = static_cast<char>(take(256));
    checked(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, content.data()));
  }

  std::string_view bytes_;
};

}  // namespace
}  // namespace lgm::hdf5

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {  // NOLINT(readability-identifier-naming)
  std::filesystem::remove(lgm::scratch_path());
  lgm::hdf5::Builder({data, size}).build(lgm::scratch_path());
  lgm::require_same_on_any_ranks(lgm::scratch_path(), {}, 1);
  return 0;
}
