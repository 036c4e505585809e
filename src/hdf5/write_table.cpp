#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "core/atomic_file.hpp"
#include "hdf5/objects.hpp"
#include "hdf5/table.hpp"

namespace lgm::hdf5 {
namespace {

/// A vector, or a matrix of a given width, that gains rows. Its chunks are about as large as the first addition, so
/// that a small table wastes little.
class Growing {
 public:
  Growing(hid_t group, const std::string& name, hid_t type, std::size_t first_size, hsize_t width = 1)
      : id_(create(group, name, type, first_size, width)), width_(width) {}

  template <class Element>
  void append(hid_t type, const std::vector<Element>& values) {
    const hsize_t count = values.size() / width_;
    if (count == 0) return;
    const hsize_t start = std::exchange(size_, size_ + count);
    checked(H5Dset_extent(id_, std::array{size_, width_}.data()));
    const Slab slab = select_rows(id_, static_cast<Index>(start), static_cast<Index>(count));
    checked(H5Dwrite(id_, type, slab.memory, slab.file, H5P_DEFAULT, values.data()));
  }

  void set(const std::string& attribute, const std::string& text) {
    write_attribute(id_, attribute, text_type(text.size() + 1), text.c_str());
  }
  void set(const std::string& attribute, Index value) { write_attribute(id_, attribute, H5T_NATIVE_INT64, &value); }
  [[nodiscard]] Index size() const { return static_cast<Index>(size_); }
  void close() { id_.close(); }

 private:
  static Handle create(hid_t group, const std::string& name, hid_t type, std::size_t first_size, hsize_t width) {
    const int rank = width > 1 ? 2 : 1;
    const std::array<hsize_t, 2> none{0, width};
    const std::array<hsize_t, 2> unlimited{H5S_UNLIMITED, width};
    const hsize_t entries = std::clamp<hsize_t>(std::bit_ceil(first_size), 64, 1 << 16);
    const std::array<hsize_t, 2> chunk{(entries + width - 1) / width, width};
    const Handle storage = creation_list(H5P_DATASET_CREATE);
    checked(H5Pset_chunk(storage, rank, chunk.data()));
    const Handle access(H5Pcreate(H5P_DATASET_ACCESS));
    checked(H5Pset_chunk_cache(access, 0, 0, 1));
    return Handle(H5Dcreate2(group, name.c_str(), type, Handle(H5Screate_simple(rank, none.data(), unlimited.data())),
                             H5P_DEFAULT, storage, access));
  }

  Handle id_;
  hsize_t width_;
  hsize_t size_ = 0;
};

template <class Element>
void write_vector(hid_t group, const std::string& name, hid_t type, const std::vector<Element>& values) {
  Growing dataset(group, name, type, values.size());
  dataset.append(type, values);
  dataset.close();
}

void write_texts(hid_t group, const std::string& name, const Strings& texts) {
  std::vector<const char*> pointers(texts.size());
  std::ranges::transform(texts, pointers.begin(), &std::string::c_str);
  write_vector(group, name, text_type(H5T_VARIABLE), pointers);
}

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
  Contents(const OutputPath& path, std::vector<Field> all) : replacement(path), fields(std::move(all)) {}

  [[nodiscard]] bool is_wide() const { return std::ssize(fields) > kMostSeparateColumns; }

  void create_columns(std::size_t rows) {
    Handle group = create_group(file.value(), "columns");
    for (const Field& field : fields) {
      const bool is_coded = field.kind == Field::Kind::coded;
      Growing& column = columns.emplace_back(group, dataset_name(field, columns.size()),
                                             is_coded ? H5T_STD_I32LE : H5T_IEEE_F64LE, rows);
      column.set("name", field.name);
      if (is_coded) column.set("categorical", Index{field.is_categorical ? 1 : 0});
      if (field.is_ordered) column.set("ordered", Index{1});
      if (field.kind == Field::Kind::time) column.set("units", "days since 1970-01-01");
    }
    group.close();
  }

  void append_to_columns(const std::vector<std::vector<double>>& added) {
    if (columns.empty()) create_columns(added[0].size());
    for (std::size_t c = 0; c < added.size(); ++c) {
      std::vector<double> values = added[c];
      if (fields[c].kind == Field::Kind::coded) {
        std::ranges::replace_if(
            values, [](double code) { return std::isnan(code); }, -1);
      }
      columns[c].append(H5T_NATIVE_DOUBLE, values);
    }
  }

  void append_to_matrix(const std::vector<std::vector<double>>& added) {
    std::vector<double> by_rows(added.size() * added[0].size());
    for (std::size_t k = 0; k < by_rows.size(); ++k) by_rows[k] = added[k % added.size()][k / added.size()];
    if (columns.empty()) columns.emplace_back(file.value(), "table", H5T_IEEE_F64LE, by_rows.size(), added.size());
    columns[0].append(H5T_NATIVE_DOUBLE, by_rows);
  }

  void describe_matrix(const std::vector<Strings>& levels) {
    Strings names;
    Strings all_levels;
    std::vector<Index> kinds;
    std::vector<Index> level_ends;
    for (const Field& field : fields) {
      StoredKind kind = field.kind == Field::Kind::time ? StoredKind::time : StoredKind::number;
      if (field.kind == Field::Kind::coded) kind = field.is_categorical ? StoredKind::category : StoredKind::text;
      if (field.is_ordered) kind = StoredKind::ordered_category;
      std::ranges::copy(levels[names.size()], std::back_inserter(all_levels));
      names.push_back(field.name);
      kinds.push_back(static_cast<Index>(kind));
      level_ends.push_back(std::ssize(all_levels));
    }
    write_texts(file.value(), "names", names);
    write_texts(file.value(), "levels", all_levels);
    write_vector(file.value(), "kinds", H5T_NATIVE_INT64, kinds);
    write_vector(file.value(), "level_ends", H5T_NATIVE_INT64, level_ends);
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
    for (std::size_t c = 0; c < fields.size(); ++c) {
      if (fields[c].kind == Field::Kind::coded) write_texts(group, dataset_name(fields[c], c), levels[c]);
    }
    group.close();
  }

  Replacement replacement;
  std::vector<Field> fields;
  std::optional<Handle> file;
  std::vector<Growing> columns;
  std::vector<Growing> sparse;
};

TableWriter::TableWriter(const OutputPath& path, std::vector<Field> fields)
    : contents_(std::make_unique<Contents>(path, std::move(fields))) {
  contents_->replacement.write([&] {
    const Handle& file = contents_->file.emplace(create_file(contents_->replacement.temporary()));

    write_attribute(file, "lgm_data_version", H5T_NATIVE_INT64, &kDataFormatVersion);
  });
}

TableWriter::~TableWriter() = default;

void TableWriter::append(const std::vector<std::vector<double>>& columns, const SparseRows& sparse) {
  contents_->replacement.write([&] {
    contents_->is_wide() ? contents_->append_to_matrix(columns) : contents_->append_to_columns(columns);
    if (!sparse.ends.empty()) contents_->append_sparse(sparse);
  });
}

void TableWriter::commit(const std::vector<Strings>& levels) {
  contents_->replacement.write([&] {
    contents_->is_wide() ? contents_->describe_matrix(levels) : contents_->write_levels(levels);
    for (Growing& dataset : contents_->columns) dataset.close();
    for (Growing& dataset : contents_->sparse) dataset.close();
    contents_->file.value().close();
  });
  contents_->replacement.commit();
}

}  // namespace lgm::hdf5
