#include <fmt/format.h>
#include <hdf5_hl.h>

#include <algorithm>
#include <fstream>
#include <numeric>

#include "core/linalg.hpp"
#include "hdf5/checksums.hpp"
#include "hdf5/library.hpp"
#include "hdf5/objects.hpp"
#include "hdf5/record_file.hpp"

namespace lgm::hdf5 {
namespace {

using Shape = std::vector<hsize_t>;
constexpr hsize_t kChunkEntries = 1 << 17;

/// Whole numbers take 32 bits if they are many and small.
hid_t type_of_numbers(bool are_whole, bool are_small, Index count) {
  if (!are_whole) return H5T_IEEE_F64LE;
  return are_small && count > static_cast<Index>(kChunkEntries) ? H5T_STD_I32LE : H5T_STD_I64LE;
}

/// Writes one group. Every axis gets a dimension scale: the dataset of the dimension's name, or else an empty one.
class GroupWriter {
 public:
  explicit GroupWriter(hid_t group) : group_(group) {}

  void write(const Record& record) {
    for (const auto& entry : record.values()) {
      std::visit([&](const auto& value) { add(entry.first, value); }, *entry.second);
    }
    if (!checksums_.empty()) write_text(kChecksums, checksums_);
    for (const Axis& axis : axes_) attach_scale(axis);
    for (auto& [name, dataset] : datasets_) dataset.close();
    for (const auto& [name, child] : record.groups()) {
      Handle group(H5Gcreate2(group_, name.c_str(), H5P_DEFAULT, creation_list(H5P_GROUP_CREATE), H5P_DEFAULT));
      GroupWriter(group).write(child);
      group.close();
    }
  }

 private:
  struct Axis {
    std::string dataset;
    unsigned number;
    std::string dimension;
    hsize_t length;
  };

  void add(const std::string& name, Index value) const { write_attribute(group_, name, H5T_NATIVE_INT64, &value); }
  void add(const std::string& name, double value) const { write_attribute(group_, name, H5T_NATIVE_DOUBLE, &value); }
  void add(const std::string& name, const std::string& text) {
    checksums_ += checksum_line(name, std::string_view(text.c_str()));
    write_text(name, text);
  }
  void write_text(const std::string& name, const std::string& text) const {
    write_attribute(group_, name, text_type(text.size() + 1), text.c_str());
  }

  void add(const std::string& name, const Array& array) {
    Shape shape{static_cast<hsize_t>(array.values.rows()), static_cast<hsize_t>(array.values.cols())};
    shape.resize(array.dimensions.size());
    const bool can_be_narrow = array.whole_numbers && array.values.size() > 0 &&
                               array.values.cwiseAbs().maxCoeff() <= std::numeric_limits<std::int32_t>::max();
    Handle dataset = create_dataset(
        group_, name, type_of_numbers(array.whole_numbers, can_be_narrow, array.values.size()), shape, kChunkEntries);
    if (array.values.size() > 0) {
      const Matrix by_rows = array.values.cols() > 1 ? transposed(array.values) : Matrix();
      const double* values = (array.values.cols() > 1 ? by_rows : array.values).data();
      checked(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
    }
    checksums_ += checksum_line(name, array.values);
    keep(name, std::move(dataset), array.dimensions, shape);
  }

  void add(const std::string& name, const Slabs& slabs) {
    const Shape shape(slabs.shape.begin(), slabs.shape.end());
    Handle dataset =
        create_dataset(group_, name, type_of_numbers(slabs.whole_numbers, true, slabs.shape[0]), shape, kChunkEntries);
    const Index row_size = std::reduce(slabs.shape.begin() + 1, slabs.shape.end(), Index{1}, std::multiplies());
    Checksum of_vector;
    slabs.each([&](Index first, const std::vector<double>& values) {
      const Slab slab = select_rows(dataset, first, std::ssize(values) / row_size);
      checked(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, slab.memory, slab.file, H5P_DEFAULT, values.data()));
      if (shape.size() == 1) of_vector.add(values);
      if (shape.size() > 1) checksums_ += checksum_line(slab_name(name, first), values);
    });
    if (shape.size() == 1) checksums_ += of_vector.line(name);
    keep(name, std::move(dataset), slabs.dimensions, shape);
  }

  void add(const std::string& name, const Labels& labels) {
    std::vector<const char*> texts;
    texts.reserve(labels.values.size());
    for (const std::string& text : labels.values) texts.push_back(text.c_str());
    const Handle type = text_type(H5T_VARIABLE);
    if (labels.dimension.empty()) return write_attribute(group_, name, type, texts.data());
    Handle dataset = create_dataset(group_, name, type, {texts.size()}, 0);
    if (!texts.empty()) checked(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, texts.data()));
    keep(name, std::move(dataset), {labels.dimension}, {texts.size()});
  }

  void keep(const std::string& name, Handle dataset, const Strings& dimensions, const Shape& shape) {
    for (unsigned k = 0; k < shape.size(); ++k) {
      const std::string made_up = fmt::format("{}_{}", k == 0 ? "rows" : "columns", shape[k]);
      if (dimensions[k] == name) {
        checked(H5DSset_scale(dataset, name.c_str()));
      } else {
        axes_.push_back({name, k, dimensions[k].empty() ? made_up : dimensions[k], shape[k]});
      }
    }
    datasets_.emplace(name, std::move(dataset));
  }

  void attach_scale(const Axis& axis) {
    if (!datasets_.contains(axis.dimension))
      datasets_.emplace(axis.dimension, create_bare_dimension(group_, axis.dimension, axis.length));
    checked(H5DSattach_scale(datasets_.at(axis.dataset), datasets_.at(axis.dimension), axis.number));
  }

  hid_t group_;
  std::map<std::string, Handle> datasets_;
  std::vector<Axis> axes_;
  std::string checksums_;
};

}  // namespace

void write_record(const Destination& destination, const Record& record) {
  Replacement replacement(destination.path);
  replacement.write([&] {
    // A failed close makes HDF5 crash at a host program's exit (see `own_library`). So the library builds the file in
    // memory first, where a full disk cannot make it fail.
    std::string image;
    Handle file = create_file(replacement.temporary(), survives_failed_close() ? nullptr : &image);
    GroupWriter(file).write(record);
    file.close();
    if (!image.empty() && !(std::ofstream(replacement.temporary(), std::ios::binary) << image << std::flush))
      throw std::runtime_error(std::generic_category().message(errno));
  });
  replacement.commit(destination.previous);
}

std::string image_of(const Record& record) {
  std::string image;
  // HDF5 first tries to read a file of this name, and none can lie below a device.
  Handle file = create_file("/dev/null/image", &image);
  GroupWriter(file).write(record);
  file.close();
  return image;
}

}  // namespace lgm::hdf5
