#include "hdf5/virtual_sources.hpp"

#include <cmath>
#include <filesystem>
#include <sstream>

#include "core/error.hpp"
#include "hdf5/objects.hpp"

namespace lgm::hdf5 {
namespace {

namespace fs = std::filesystem;

/// Calls one of the functions that first tell a text's length and then fill it in.
template <class Get>
std::string fetch_text(Get get) {
  std::string text(checked(get(nullptr, 0)), '\0');
  checked(get(text.data(), text.size() + 1));
  return text;
}

/// The places in which HDF5 looks for a source, in its order.
std::vector<fs::path> places_of(const fs::path& source, const fs::path& own_file) {
  if (source == ".") return {own_file};
  std::vector<fs::path> places;
  if (source.is_absolute()) places.push_back(source);
  const fs::path relative = source.is_absolute() ? source.filename() : source;
  const char* variable = std::getenv("HDF5_VDS_PREFIX");
  std::istringstream prefixes(variable == nullptr ? "" : variable);
  for (std::string prefix; std::getline(prefixes, prefix, ':');) {
    constexpr std::string_view kOrigin = "${ORIGIN}";
    if (prefix.starts_with(kOrigin)) prefix.replace(0, kOrigin.size(), fs::absolute(own_file).parent_path());
    places.push_back(prefix / relative);
  }
  places.insert(places.end(),
                {own_file.parent_path() / relative, relative, fs::canonical(own_file).parent_path() / relative});
  return places;
}

void check_sources(hid_t dataset, const std::string& name, int depth) {
  constexpr int kDeepest = 8;
  const Handle storage(H5Dget_create_plist(dataset));
  if (H5Pget_layout(storage) != H5D_VIRTUAL) return;
  if (depth == kDeepest) refuse("the virtual dataset '{}' has sources that lie over {} deep", name, kDeepest);
  const fs::path own_file = fetch_text([&](char* text, std::size_t size) { return H5Fget_name(dataset, text, size); });

  std::size_t count = 0;
  checked(H5Pget_virtual_count(storage, &count));
  hssize_t unmapped = H5Sget_simple_extent_npoints(Handle(H5Dget_space(dataset)));
  for (std::size_t k = 0; k < count; ++k) {
    const hssize_t mapped = H5Sget_select_npoints(Handle(H5Pget_virtual_vspace(storage, k)));
    if (mapped < 0) return;  // The mapping is unlimited, and HDF5 ends the dataset where its sources end.
    unmapped -= mapped;
    const std::string file =
        fetch_text([&](char* text, std::size_t size) { return H5Pget_virtual_filename(storage, k, text, size); });
    const std::string path =
        fetch_text([&](char* text, std::size_t size) { return H5Pget_virtual_dsetname(storage, k, text, size); });
    const std::vector<fs::path> places = places_of(file, own_file);
    const auto found =
        std::ranges::find_if(places, [](const fs::path& place) { return H5Fis_hdf5(place.c_str()) > 0; });
    if (found == places.end() || !exists(open_file(*found), path))
      refuse("the virtual dataset '{}' takes rows from '{}' in {}, which is gone or cannot be read", name, path, file);
    check_sources(Handle(H5Dopen2(open_file(*found), path.c_str(), H5P_DEFAULT)), name, depth + 1);
  }

  double fill = 0;
  if (unmapped > 0 && (H5Pget_fill_value(storage, H5T_NATIVE_DOUBLE, &fill) < 0 || !std::isnan(fill)))
    refuse("{} values of the virtual dataset '{}' have no source, and its fill value is not NaN", unmapped, name);
}

}  // namespace

void require_virtual_sources(hid_t dataset, const std::string& name) { check_sources(dataset, name, 0); }

}  // namespace lgm::hdf5
