#include <array>
#include <sstream>

#include "hdf5/checksums.hpp"
#include "hdf5/objects.hpp"
#include "hdf5/record_file.hpp"

namespace lgm::hdf5 {
namespace {

void read_dataset(hid_t dataset, const std::string& name, Record& record) {
  const Handle type(H5Dget_type(dataset));
  const H5T_class_t kind = H5Tget_class(type);
  const Handle space(H5Dget_space(dataset));
  const int rank = checked(H5Sget_simple_extent_ndims(space));
  // Bare dimensions are the only datasets of single precision.
  if ((kind != H5T_INTEGER && (kind != H5T_FLOAT || H5Tget_size(type) != sizeof(double))) || rank < 1 || rank > 2)
    return;
  std::array<hsize_t, 2> shape{1, 1};
  checked(H5Sget_simple_extent_dims(space, shape.data(), nullptr));
  Matrix by_rows(static_cast<Index>(shape[1]), static_cast<Index>(shape[0]));
  if (by_rows.size() > 0) checked(H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, by_rows.data()));
  record.set(name, Array{by_rows.transpose(), Strings(rank), kind == H5T_INTEGER});
}

[[noreturn]] void throw_mismatch(const std::string& name) {
  throw std::runtime_error("'" + name + "' fails its checksum");
}

/// Verifies a group's checksums. Entries without one are not checked, so that users can add to a file.
void verify(Record& record) {
  if (!record.has(kChecksums)) return;
  std::istringstream lines(record.text(kChecksums));
  for (std::string line; std::getline(lines, line);) {
    const std::string name = line.substr(line.find(' ') + 1);
    const auto found = record.values().find(name);
    if (found == record.values().end()) throw_mismatch(name);
    Checksum sum;
    if (const auto* text = std::get_if<std::string>(found->second.get())) {
      sum.add(*text);
    } else if (const auto* slabs = std::get_if<Slabs>(found->second.get())) {
      slabs->each([&](Index /*first*/, const std::vector<double>& values) { sum.add(values); });
    } else {
      sum.add(record.matrix(name));
    }
    if (line + "\n" != sum.line(name)) throw_mismatch(name);
  }
  record.erase(kChecksums);
}

Handle open_either(const FileOrImage& source) {
  return source.image.empty() ? open_file(source.path) : open_image(source.image);
}

std::vector<double> read_rows(hid_t file, const std::string& name, Index first, Index count, Index row_size) {
  const Handle dataset(H5Dopen2(file, name.c_str(), H5P_DEFAULT));
  const Slab slab = select_rows(dataset, first, count);
  std::vector<double> values(count * row_size);
  if (H5Sget_simple_extent_npoints(slab.memory) != std::ssize(values))
    throw std::runtime_error(name + " has another shape");
  checked(H5Dread(dataset, H5T_NATIVE_DOUBLE, slab.memory, slab.file, H5P_DEFAULT, values.data()));
  return values;
}

struct RecordReader {
  const FileOrImage& source;
  const Strings& skipped;
  const Strings& left_in_file;

  [[nodiscard]] Record read_group(hid_t group, const std::string& path) const {
    Record record = read_attributes(group);
    for (const std::string& name : members_of(group)) {
      if (contains(skipped, name)) continue;
      const Handle object(H5Oopen(group, name.c_str(), H5P_DEFAULT));
      const std::string inner = fmt::format("{}/{}", path, name);
      if (H5Iget_type(object) == H5I_GROUP) record.set_group(name, read_group(object, inner));
      if (H5Iget_type(object) != H5I_DATASET) continue;
      if (contains(left_in_file, inner)) {
        const auto fetch = [from = source, inner](Index first, Index count) {
          return read_rows(open_either(from), inner, first, count, 1);
        };
        record.set(name, Slabs{{static_cast<Index>(shape_of(object).at(0))}, Strings(1), fetch});
      } else {
        read_dataset(object, name, record);
      }
    }
    verify(record);
    return record;
  }
};

}  // namespace

Record read_record(const FileOrImage& source, const Strings& skipped, const Strings& left_in_file) {
  const Handle file = open_either(source);
  return RecordReader{source, skipped, left_in_file}.read_group(Handle(H5Gopen2(file, "/", H5P_DEFAULT)), "");
}

Record read_header(const FileOrImage& source) {
  const Handle file = open_either(source);
  return read_attributes(Handle(H5Gopen2(file, "/", H5P_DEFAULT)));
}

std::vector<double> read_slab(const std::string& path, const std::string& name, Index first, Index count,
                              Index row_size) {
  const Handle file = open_file(path);
  std::vector<double> values = read_rows(file, name, first, count, row_size);
  const std::size_t slash = name.rfind('/');
  const Record group = read_attributes(Handle(H5Gopen2(file, name.substr(0, slash).c_str(), H5P_DEFAULT)));
  const std::string line = checksum_line(slab_name(name.substr(slash + 1), first), values);
  if (group.has(kChecksums) && group.text(kChecksums).find(line) == std::string::npos) throw_mismatch(name);
  return values;
}

bool is_run_file(const std::string& path) {
  try {
    const Handle file = open_file(path);
    return exists(file, "optimizer") && exists(file, "provenance");
  } catch (const std::runtime_error&) {
    return false;
  }
}

}  // namespace lgm::hdf5
