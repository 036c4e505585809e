#include "hdf5/column_writer.hpp"

#include <hdf5_hl.h>

#include <algorithm>
#include <array>
#include <map>

#include "core/atomic_file.hpp"
#include "hdf5/objects.hpp"

namespace lgm::hdf5 {

struct ColumnWriter::Contents {
  explicit Contents(const OutputPath& path) : replacement(path) {}

  void create(const Layout& layout) {
    constexpr hsize_t kChunkRows = 1 << 13;  // Each column caches one chunk.
    const hid_t root = file.emplace(create_file(replacement.temporary()));
    const Handle any_text = text_type(H5T_VARIABLE);
    const char* format = layout.format.c_str();
    write_attribute(root, "format", any_text, &format);
    write_attribute(root, "format_version", H5T_NATIVE_INT64, &layout.format_version);

    const auto rows = static_cast<hsize_t>(layout.rows);
    const bool is_text_the_scale = layout.text == "row";
    if (layout.text) text.emplace(create_dataset(root, *layout.text, any_text, {rows}, 0));
    if (is_text_the_scale) checked(H5DSset_scale(text.value(), "row"));
    Handle scale =
        is_text_the_scale ? Handle(H5Oopen(root, "row", H5P_DEFAULT)) : create_bare_dimension(root, "row", rows);
    if (text && !is_text_the_scale) checked(H5DSattach_scale(*text, scale, 0));
    for (const std::string& name : layout.numbers) {
      numbers.push_back(create_dataset(root, name, H5T_IEEE_F64LE, {rows}, kChunkRows));
      checked(H5DSattach_scale(numbers.back(), scale, 0));
    }
    width = std::ssize(numbers);
    std::map<std::string, Handle> other_scales;
    for (const auto& [name, dimension, size] : layout.wide) {
      if (!other_scales.contains(dimension))
        other_scales.emplace(dimension, create_bare_dimension(root, dimension, size));
      wide.push_back(create_dataset(root, name, H5T_IEEE_F64LE, {static_cast<hsize_t>(size), rows}, 0));
      checked(H5DSattach_scale(wide.back(), other_scales.at(dimension), 0));
      checked(H5DSattach_scale(wide.back(), scale, 1));
      width += size;
    }
    for (auto& [dimension, other] : other_scales) other.close();
    scale.close();
  }

  void write(hid_t dataset, hid_t type, Index count, const void* values) const {
    const Slab slab = select_rows(dataset, rows_written, count);
    checked(H5Dwrite(dataset, type, slab.memory, slab.file, H5P_DEFAULT, values));
  }

  /// Returns the end of the values that it has written.
  const double* write_wide(hid_t dataset, Index count, const double* values) const {
    const std::array<hsize_t, 2> start{0, static_cast<hsize_t>(rows_written)};
    const std::array<hsize_t, 2> size{shape_of(dataset)[0], static_cast<hsize_t>(count)};
    const Handle in_file(H5Dget_space(dataset));
    checked(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start.data(), nullptr, size.data(), nullptr));
    checked(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, Handle(H5Screate_simple(2, size.data(), nullptr)), in_file,
                     H5P_DEFAULT, values));
    return values + size[0] * size[1];
  }

  Replacement replacement;
  std::optional<Handle> file;
  std::optional<Handle> text;
  std::vector<Handle> numbers;
  std::vector<Handle> wide;
  Index width = 0;
  Index rows_written = 0;
};

ColumnWriter::ColumnWriter(const OutputPath& path, const Layout& layout) : contents_(std::make_unique<Contents>(path)) {
  contents_->replacement.write([&] { contents_->create(layout); });
}

ColumnWriter::~ColumnWriter() = default;

void ColumnWriter::append(ConstSpan numbers, const Strings& texts) {
  Contents& to = *contents_;
  const Index count = std::ssize(numbers) / to.width;
  if (count == 0) return;
  std::vector<const char*> pointers(texts.size());
  std::ranges::transform(texts, pointers.begin(), &std::string::c_str);
  to.replacement.write([&] {
    for (std::size_t c = 0; c < to.numbers.size(); ++c)
      to.write(to.numbers[c], H5T_NATIVE_DOUBLE, count, &numbers[c * count]);
    const double* next = numbers.data() + std::ssize(to.numbers) * count;
    for (const Handle& dataset : to.wide) next = to.write_wide(dataset, count, next);
    if (to.text) to.write(*to.text, text_type(H5T_VARIABLE), count, pointers.data());
  });
  to.rows_written += count;
}

void ColumnWriter::commit() {
  Contents& to = *contents_;
  to.replacement.write([&] {
    for (Handle& dataset : to.numbers) dataset.close();
    for (Handle& dataset : to.wide) dataset.close();
    if (to.text) to.text->close();
    to.file.value().close();
  });
  to.replacement.commit();
}

}  // namespace lgm::hdf5
