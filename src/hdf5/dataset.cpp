#include "hdf5/dataset.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace lgm::hdf5 {
namespace {

/// Caches a compressed chunk until all its rows are read, however large it is, since R writes a dataset as one chunk.
/// Uncompressed chunks bypass the cache.
Handle open_dataset(hid_t parent, const std::string& path) {
  const Handle access(H5Pcreate(H5P_DATASET_ACCESS));
  {
    const Handle dataset(H5Dopen2(parent, path.c_str(), H5P_DEFAULT));
    const Handle storage(H5Dget_create_plist(dataset));
    const std::vector<hsize_t> shape = shape_of(dataset);
    std::vector<hsize_t> chunk(shape.size(), 1);
    std::size_t bytes = 0;
    if (checked(H5Pget_nfilters(storage)) > 0 && !shape.empty()) {
      checked(H5Pget_chunk(storage, static_cast<int>(chunk.size()), chunk.data()));
      const std::size_t longest = std::ranges::max_element(shape) - shape.begin();
      bytes = H5Tget_size(Handle(H5Dget_type(dataset)));
      for (std::size_t k = 0; k < shape.size(); ++k) bytes *= k == longest ? chunk[k] : shape[k] + chunk[k] - 1;
    }
    checked(H5Pset_chunk_cache(access, bytes > 0 ? 1009 : 0, bytes, 1));
  }
  return Handle(H5Dopen2(parent, path.c_str(), access));
}

std::string member_name(hid_t type, unsigned number) {
  const std::unique_ptr<char, decltype(&H5free_memory)> name(H5Tget_member_name(type, number), H5free_memory);
  return name ? name.get() : "";
}

}  // namespace

Dataset::Dataset(hid_t parent, const std::string& path)
    : name_(path.substr(path.rfind('/') + 1)),
      id_(open_dataset(parent, path)),
      attributes_(read_attributes(id_, true)),
      shape_(shape_of(id_)) {
  Handle type(H5Dget_type(id_));
  is_compound_ = H5Tget_class(type) == H5T_COMPOUND;
  if (!is_compound_) {
    add_member(std::move(type), "");
    return;
  }
  const unsigned count = checked(H5Tget_nmembers(type));
  for (unsigned k = 0; k < count; ++k) add_member(Handle(H5Tget_member_type(type, k)), member_name(type, k));
}

void Dataset::add_member(Handle type, std::string name) {
  Member added{std::move(type), {std::move(name)}};
  const H5T_class_t kind = H5Tget_class(added.type);
  if (kind == H5T_STRING) {
    added.field.kind = Field::Kind::text;
  } else if (kind == H5T_ENUM) {
    added.field.kind = Field::Kind::coded;
    const Handle base(H5Tget_super(added.type));
    std::map<double, std::string> names;
    for (int k = 0; k < checked(H5Tget_nmembers(added.type)); ++k) {
      std::vector<double> value(H5Tget_size(base));
      checked(H5Tget_member_value(added.type, k, value.data()));
      checked(H5Tconvert(base, H5T_NATIVE_DOUBLE, 1, value.data(), nullptr, H5P_DEFAULT));
      names[value[0]] = member_name(added.type, k);
    }
    for (const auto& [value, level] : names) {
      added.code_of[value] = static_cast<double>(added.field.levels.size());
      added.field.levels.push_back(level);
    }
    added.field.is_categorical = std::ranges::count(added.field.levels, "TRUE") == 0;  // h5py's booleans are numbers.
    added.field.is_ordered = added.field.is_categorical && !std::ranges::is_sorted(added.field.levels);
  } else if (kind == H5T_INTEGER && H5Tget_sign(added.type) == H5T_SGN_2) {
    // R's NA and NumPy's NaT are the least integer of their type.
    const int bits = 8 * static_cast<int>(H5Tget_size(added.type));
    if (bits >= 32 || (bits == 8 && attributes_.has("storage.mode")))
      added.decoding.missing = {-std::ldexp(1, bits - 1)};
  } else if (kind != H5T_INTEGER && kind != H5T_FLOAT) {
    added.field.kind = Field::Kind::unreadable;
  }
  members_.push_back(std::move(added));
}

std::string Dataset::describe() const { return fmt::format("{} ({})", name_, fmt::join(shape_, " x ")); }

Index Dataset::width() const {
  if (is_compound_) return std::ssize(members_);
  return shape_.size() == 2 ? static_cast<Index>(shape_[1 - row_axis_]) : 1;
}

void Dataset::read(hid_t type, Index column, Index first, Index count, void* out) const {
  if (count == 0) return;
  std::vector<hsize_t> start(shape_.size(), std::max<Index>(column, 0));
  std::vector<hsize_t> size = column < 0 ? shape_ : std::vector<hsize_t>(shape_.size(), 1);
  start[row_axis_] = first;
  size[row_axis_] = count;
  const Handle part(H5Dget_space(id_));
  checked(H5Sselect_hyperslab(part, H5S_SELECT_SET, start.data(), nullptr, size.data(), nullptr));
  const Handle memory(H5Screate_simple(static_cast<int>(size.size()), size.data(), nullptr));
  try {
    checked(H5Dread(id_, type, memory, part, H5P_DEFAULT, out));
  } catch (const std::runtime_error&) {
    require_filters();
    throw;
  }
}

void Dataset::require_filters() const {
  const Handle storage(H5Dget_create_plist(id_));
  for (int k = 0; k < checked(H5Pget_nfilters(storage)); ++k) {
    std::array<char, 64> name{};
    const H5Z_filter_t filter =
        H5Pget_filter2(storage, k, nullptr, nullptr, nullptr, name.size(), name.data(), nullptr);
    if (H5Zfilter_avail(filter) > 0) continue;
    throw std::runtime_error(
        fmt::format("'{}' is compressed with the filter '{}' (number {}), which this HDF5 library lacks.\n"
                    "Save it with gzip or without compression, or name that filter's plugin in HDF5_PLUGIN_PATH",
                    name_, name.data(), filter));
  }
}

void Dataset::read_column(hid_t type, Index column, Index first, Index count, void* out) const {
  if (!is_compound_) return read(type, column, first, count, out);
  const Handle one_member(H5Tcreate(H5T_COMPOUND, H5Tget_size(type)));
  checked(H5Tinsert(one_member, field(column).name.c_str(), 0, type));
  read(one_member, -1, first, count, out);
}

void Dataset::read_all_numbers(Index first, Index count) {
  if (held_ == std::pair(first, count)) return;
  held_ = {0, 0};
  held_numbers_.resize(count * width());
  const Handle type(is_compound_ ? H5Tcreate(H5T_COMPOUND, width() * sizeof(double)) : H5Tcopy(H5T_NATIVE_DOUBLE));
  for (Index c = 0; is_compound_ && c < width(); ++c) {
    if (field(c).kind != Field::Kind::number && field(c).kind != Field::Kind::coded) continue;
    checked(H5Tinsert(type, field(c).name.c_str(), c * sizeof(double), H5T_NATIVE_DOUBLE));
  }
  read(type, -1, first, count, held_numbers_.data());
  held_ = {first, count};
}

std::vector<double> Dataset::numbers(Index column, Index first, Index count) {
  std::vector<double> values(count);
  const Index stride = width();
  if (stride == 1) {
    read_column(H5T_NATIVE_DOUBLE, column, first, count, values.data());
  } else {
    read_all_numbers(first, count);
    const bool by_columns = row_axis_ == 1 && !is_compound_;
    for (Index i = 0; i < count; ++i) values[i] = held_numbers_[by_columns ? column * count + i : i * stride + column];
  }
  const Member& of = member(column);
  const Decoding& decoding = of.decoding;
  for (const double missing : decoding.missing) std::ranges::replace(values, missing, kNaN);
  if (decoding.rescales() || decoding.least > -kInfinity || decoding.most < kInfinity) {
    for (double& value : values) {
      if (value < 0) value += decoding.wrap;
      value = value < decoding.least || value > decoding.most ? kNaN : value * decoding.scale + decoding.offset;
    }
  }
  const std::vector<double> mask = mask_ ? mask_->numbers(0, first, count) : std::vector<double>();
  for (std::size_t i = 0; i < mask.size(); ++i) values[i] = mask[i] == 0 ? values[i] : kNaN;
  if (of.code_of.empty()) return values;
  for (double& value : values) {
    const auto found = std::isnan(value) ? of.code_of.end() : of.code_of.find(value);
    value = found == of.code_of.end() ? kNaN : found->second;
  }
  return values;
}

Strings Dataset::texts(Index column, Index first, Index count) const {
  Strings all = stored_texts(column, first, count);
  const std::vector<double> mask = mask_ && !all.empty() ? mask_->numbers(0, first, count) : std::vector<double>();
  for (std::size_t i = 0; i < mask.size(); ++i) {
    if (mask[i] != 0) all[i].clear();
  }
  return all;
}

Strings Dataset::stored_texts(Index column, Index first, Index count) const {
  const Member& of = member(column);
  Strings texts;
  const auto add_integers = [&]<class Integer>(hid_t type, std::vector<Integer> values) {
    read_column(type, column, first, count, values.data());
    for (const Integer value : values) {
      const bool is_missing = std::ranges::count(of.decoding.missing, static_cast<double>(value)) > 0;
      texts.push_back(is_missing ? "" : std::to_string(value));
    }
  };
  if (H5Tget_class(of.type) == H5T_INTEGER && !of.decoding.rescales()) {
    H5Tget_sign(of.type) == H5T_SGN_2 ? add_integers(H5T_NATIVE_INT64, std::vector<std::int64_t>(count))
                                      : add_integers(H5T_NATIVE_UINT64, std::vector<std::uint64_t>(count));
  }
  if (of.field.kind != Field::Kind::text) return texts;
  const Handle type(H5Tcopy(of.type));
  if (checked(H5Tis_variable_str(type)) > 0) {
    std::vector<char*> pointers(count);
    read_column(type, column, first, count, pointers.data());
    for (char* pointer : pointers) {
      texts.emplace_back(pointer != nullptr ? pointer : "");
      H5free_memory(pointer);
    }
    return texts;
  }
  const std::size_t size = H5Tget_size(type);
  std::string bytes(count * size, '\0');
  read_column(type, column, first, count, bytes.data());
  for (Index i = 0; i < count; ++i) texts.emplace_back(&bytes[i * size], strnlen(&bytes[i * size], size));
  return texts;
}

}  // namespace lgm::hdf5
