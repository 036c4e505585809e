#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/atomic_file.hpp"
#include "hdf5/objects.hpp"
#include "hdf5/table.hpp"

namespace lgm::hdf5 {
namespace {

/// A vector that grows. Its chunks are about as long as the first addition, so small and wide tables waste little.
class Growing {
 public:
  Growing(hid_t group, const std::string& name, hid_t type, std::size_t first_size)
      : id_(create(group, name, type, first_size)) {}

  template <class Element>
  void append(hid_t type, const std::vector<Element>& values) {
    const hsize_t count = values.size();
    if (count == 0) return;
    const hsize_t start = std::exchange(size_, size_ + count);
    checked(H5Dset_extent(id_, &size_));
    const Slab slab = select_rows(id_, static_cast<Index>(start), std::ssize(values));
    checked(H5Dwrite(id_, type, slab.memory, slab.file, H5P_DEFAULT, values.data()));
  }

  void set(const std::string& attribute, const std::string& text) {
    write_attribute(id_, attribute, text_type(text.size() + 1), text.c_str());
  }
  void set(const std::string& attribute, Index value) { write_attribute(id_, attribute, H5T_NATIVE_INT64, &value); }
  [[nodiscard]] Index size() const { return static_cast<Index>(size_); }
  void close() { id_.close(); }

 private:
  static Handle create(hid_t group, const std::string& name, hid_t type, std::size_t first_size) {
    const hsize_t none = 0;
    const hsize_t unlimited = H5S_UNLIMITED;
    const hsize_t chunk = std::clamp<hsize_t>(std::bit_ceil(first_size), 64, 1 << 16);
    const Handle storage = creation_list(H5P_DATASET_CREATE);
    checked(H5Pset_chunk(storage, 1, &chunk));
    const Handle access(H5Pcreate(H5P_DATASET_ACCESS));
    checked(H5Pset_chunk_cache(access, 0, 0, 1));
    return Handle(H5Dcreate2(group, name.c_str(), type, Handle(H5Screate_simple(1, &none, &unlimited)), H5P_DEFAULT,
                             storage, access));
  }

  Handle id_;
  hsize_t size_ = 0;
};

Handle create_group(hid_t file, const char* name) {
  return Handle(H5Gcreate2(file, name, H5P_DEFAULT, creation_list(H5P_GROUP_CREATE), H5P_DEFAULT));
}

/// The column's own name where HDF5 allows it.
std::string dataset_name(const Field& field, std::size_t number) {
  const bool is_allowed =
      !field.name.empty() && field.name != "." && field.name.find_first_of("/#") == std::string::npos;
  return is_allowed ? field.name : fmt::format("#{}", number + 1);
}

}  // namespace

struct TableWriter::Contents {
  Contents(const std::string& path, std::vector<Field> all) : replacement(path), fields(std::move(all)) {}

  template <class Work>
  void writing(Work work) {
    try {
      work();
    } catch (const std::runtime_error& error) {
      replacement.fail(error.what());
    }
  }

  void create_columns(std::size_t rows) {
    Handle group = create_group(file.value(), "columns");
    for (const Field& field : fields) {
      const bool is_coded = field.kind == Field::Kind::coded;
      Growing& column = columns.emplace_back(group, dataset_name(field, columns.size()),
                                             is_coded ? H5T_STD_I32LE : H5T_IEEE_F64LE, rows);
      column.set("name", field.name);
      if (is_coded) column.set("categorical", Index{field.is_categorical ? 1 : 0});
      if (field.kind == Field::Kind::time) column.set("units", "days since 1970-01-01");
    }
    group.close();
  }

  void append_sparse(const SparseRows& rows) {
    if (sparse.empty()) {
      Handle group = create_group(file.value(), "sparse");
      sparse.emplace_back(group, "ends", H5T_STD_I64LE, rows.ends.size());
      sparse.emplace_back(group, "indices", H5T_STD_I32LE, rows.indices.size());
      sparse.emplace_back(group, "values", H5T_IEEE_F64LE, rows.values.size());
      group.close();
    }
    std::vector<Index> ends = rows.ends;
    for (Index& end : ends) end += sparse[1].size();
    sparse[0].append(H5T_NATIVE_INT64, ends);
    sparse[1].append(H5T_NATIVE_INT32, rows.indices);
    sparse[2].append(H5T_NATIVE_DOUBLE, rows.values);
  }

  void write_levels(const std::vector<Strings>& levels) {
    Handle group = create_group(file.value(), "levels");
    const Handle type = text_type(H5T_VARIABLE);
    for (std::size_t c = 0; c < fields.size(); ++c) {
      if (fields[c].kind != Field::Kind::coded) continue;
      std::vector<const char*> names;
      for (const std::string& name : levels[c]) names.push_back(name.c_str());
      Growing dataset(group, dataset_name(fields[c], c), type, names.size());
      dataset.append(type, names);
      dataset.close();
    }
    group.close();
  }

  Replacement replacement;
  std::vector<Field> fields;
  std::optional<Handle> file;
  std::vector<Growing> columns;
  std::vector<Growing> sparse;
};

TableWriter::TableWriter(const std::string& path, std::vector<Field> fields)
    : contents_(std::make_unique<Contents>(path, std::move(fields))) {
  contents_->writing([&] {
    const Handle& file = contents_->file.emplace(create_file(contents_->replacement.temporary()));
    write_attribute(file, "lgm_data_version", H5T_NATIVE_INT64, &kDataFormatVersion);
  });
}

TableWriter::~TableWriter() = default;

void TableWriter::append(const std::vector<std::vector<double>>& columns, const SparseRows& sparse) {
  contents_->writing([&] {
    if (contents_->columns.empty()) contents_->create_columns(columns[0].size());
    for (std::size_t c = 0; c < columns.size(); ++c) {
      std::vector<double> values = columns[c];
      if (contents_->fields[c].kind == Field::Kind::coded) {
        std::ranges::replace_if(
            values, [](double code) { return std::isnan(code); }, -1);
      }
      contents_->columns[c].append(H5T_NATIVE_DOUBLE, values);
    }
    if (!sparse.ends.empty()) contents_->append_sparse(sparse);
  });
}

void TableWriter::commit(const std::vector<Strings>& levels) {
  contents_->writing([&] {
    contents_->write_levels(levels);
    for (Growing& dataset : contents_->columns) dataset.close();
    for (Growing& dataset : contents_->sparse) dataset.close();
    contents_->file.value().close();
  });
  contents_->replacement.commit();
}

}  // namespace lgm::hdf5
