#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/error.hpp"
#include "hdf5/conventions.hpp"
#include "hdf5/dataset.hpp"

namespace lgm::hdf5 {
namespace {

using Datasets = std::vector<Dataset>;

/// Adds the group's arrays, and returns the names of its groups.
Strings add_group(hid_t file, const std::string& path, Datasets& datasets) {
  const Handle group(H5Gopen2(file, path.c_str(), H5P_DEFAULT));
  require_readable_group(group);
  Strings groups;
  for (const std::string& name : members_of(group)) {
    if (std::optional<Dataset> column = open_column(group, name)) {
      if (!column->shape().empty()) datasets.push_back(std::move(*column));
    } else if (is_group(group, name)) {
      groups.push_back(name);
    }
  }
  return groups;
}

Datasets open_datasets(hid_t file, const Strings& paths) {
  Datasets datasets;
  for (const std::string& path : paths) {
    if (!exists(file, path)) {
      refuse_option("datasets", "names '{}', but the file holds {}", path,
                    fmt::join(members_of(Handle(H5Gopen2(file, "/", H5P_DEFAULT))), ", "));
    }
    if (std::optional<Dataset> column = open_column(file, path)) {
      datasets.push_back(std::move(*column));
    } else if (is_group(file, path)) {
      add_group(file, path, datasets);
    } else {
      refuse_option("datasets", "names '{}', which is a netCDF dimension without values", path);
    }
  }
  const Strings groups = paths.empty() ? add_group(file, "/", datasets) : Strings();
  if (datasets.empty() && groups.size() == 1) add_group(file, groups[0], datasets);
  if (datasets.empty() && groups.size() > 1)
    refuse("it has the groups {}. Choose with --datasets", fmt::join(groups, ", "));
  if (datasets.empty())
    refuse("there is no dataset to read. Name the columns' datasets or their group with --datasets");
  return datasets;
}

/// The number of rows is the length of the vectors. If there are none, it is the length of the axis that leaves a
/// matrix its expected width, or failing that of the longer axis.
hsize_t count_rows(const Datasets& datasets, hsize_t matrix_width) {
  for (const Dataset& dataset : datasets) {
    if (dataset.shape().size() == 1) return dataset.shape()[0];
  }
  for (const Dataset& dataset : datasets) {
    const std::vector<hsize_t>& shape = dataset.shape();
    if (shape.size() != 2) continue;
    if (matrix_width > 1 && (shape[0] == matrix_width || shape[1] == matrix_width))
      return shape[0] + shape[1] - matrix_width;
    if (!dataset.is_matrix()) return shape[0] * shape[1];
  }
  return datasets[0].shape().empty() ? 0 : std::ranges::max(datasets[0].shape());
}

void require_vectors(std::span<const Dataset> datasets) {
  for (const Dataset& dataset : datasets) {
    if (dataset.shape().size() != 1 || dataset.is_compound())
      refuse("{} is not the plain vector that lgm convert writes", dataset.describe());
  }
}

bool is_from_r(const Dataset& dataset) { return dataset.attributes().has("rhdf5-NA.OK"); }

void orient(Datasets& datasets, MatrixForm expected) {
  const hsize_t rows = count_rows(datasets, expected.width);
  for (Dataset& dataset : datasets) {
    const std::vector<hsize_t>& shape = dataset.shape();
    if (shape.size() > (dataset.is_compound() ? 1 : 2) || std::ranges::count(shape, rows) == 0) {
      Strings all;
      for (std::size_t k = 0; k < std::min<std::size_t>(datasets.size(), 20); ++k)
        all.push_back(datasets[k].describe());
      refuse("its datasets are not vectors and matrices of one length: {}.\nChoose among them with --datasets",
             fmt::join(all, ", "));
    }
    if (shape.size() == 2 && shape[1] == rows && (shape[0] != rows || is_from_r(dataset) || expected.is_transposed))
      dataset.set_row_axis(1);
  }
}

}  // namespace

bool is_hdf5(const std::string& path) {
  silence_errors();
  return H5Fis_hdf5(path.c_str()) > 0;
}

bool is_converted(const std::string& path) {
  return is_hdf5(path) && H5Aexists(open_file(path), "lgm_data_version") > 0;
}

struct Table::Contents {
  Handle file;
  Datasets datasets;
  Datasets sparse;  ///< Ends, indices and values.
  std::vector<Field> fields;
  std::vector<std::pair<std::size_t, Index>> sources;  ///< Each field's dataset and column.
  MatrixForm matrix;
  std::optional<Index> label;

  void open_converted() {
    exists(file, "table") ? open_matrix() : open_columns();
    if (!exists(file, "sparse")) return;
    for (const char* name : {"sparse/ends", "sparse/indices", "sparse/values"}) sparse.emplace_back(file, name);
    require_vectors(sparse);
    label = 0;
  }

  void open_matrix() {
    const Dataset& table = datasets.emplace_back(file, "table");
    Datasets lists;
    for (const char* name : {"names", "kinds", "level_ends", "levels"}) lists.emplace_back(file, name);
    require_vectors(lists);
    const Strings names = lists[0].texts(0, 0, lists[0].rows());
    const std::vector<double> kinds = lists[1].numbers(0, 0, std::ssize(names));
    const std::vector<double> ends = lists[2].numbers(0, 0, std::ssize(names));
    const Strings levels = lists[3].texts(0, 0, lists[3].rows());
    if (table.shape().size() != 2 || table.is_compound() || names.empty() || table.width() != std::ssize(names))
      refuse("{} does not have the {} columns that it names", table.describe(), names.size());
    for (std::size_t c = 0; c < names.size(); ++c) {
      const double start = c == 0 ? 0 : ends[c - 1];
      if (!(start <= ends[c] && ends[c] <= static_cast<double>(levels.size()))) refuse("its levels are damaged");
      const auto is = [&](StoredKind kind) { return kinds[c] == static_cast<double>(kind); };
      const Field::Kind of_number = is(StoredKind::time) ? Field::Kind::time : Field::Kind::number;
      const bool is_category = is(StoredKind::category) || is(StoredKind::ordered_category);
      fields.push_back(
          {names[c], is(StoredKind::text) || is_category ? Field::Kind::coded : of_number,
           Strings(levels.begin() + static_cast<Index>(start), levels.begin() + static_cast<Index>(ends[c])),
           is_category, true, is(StoredKind::ordered_category)});
      sources.emplace_back(0, c);
    }
  }

  void open_columns() {
    add_group(file, "columns", datasets);
    if (datasets.empty()) refuse("it has no column");
    require_vectors(datasets);
    orient(datasets, {});
    for (const Dataset& dataset : datasets) {
      const Record& attributes = dataset.attributes();
      Field field = dataset.field(0);
      field.name = attributes.text("name");
      field.units.clear();
      if (attributes.has("units")) field.kind = Field::Kind::time;
      if (attributes.has("categorical")) {
        const Dataset levels(file, "levels/" + dataset.name());
        require_vectors(std::span(&levels, 1));
        field = {field.name,
                 Field::Kind::coded,
                 levels.texts(0, 0, levels.rows()),
                 attributes.integer("categorical") != 0,
                 true,
                 attributes.has("ordered")};
      }
      sources.emplace_back(fields.size(), 0);
      fields.push_back(std::move(field));
    }
  }

  void open_foreign(const Strings& paths, MatrixForm expected) {
    datasets = open_datasets(file, paths);
    orient(datasets, expected);
    const auto is_wide = [](const Dataset& dataset) { return !dataset.is_compound() && dataset.width() > 1; };
    const bool has_one_matrix = std::ranges::count_if(datasets, is_wide) == 1;
    for (std::size_t d = 0; d < datasets.size(); ++d) {
      const Dataset& dataset = datasets[d];
      if (dataset.width() > kMostColumns - std::ssize(fields)) refuse("a table has at most {} columns", kMostColumns);
      if (has_one_matrix && is_wide(dataset))
        matrix = {dataset.width(), dataset.row_axis() == 1 && !is_from_r(dataset)};
      if (has_one_matrix && datasets.size() == 2 && dataset.width() == 1) label = std::ssize(fields);
      for (Index c = 0; c < dataset.width(); ++c) {
        fields.push_back(dataset.field(c));
        sources.emplace_back(d, c);
        if (dataset.is_compound()) continue;
        fields.back().name =
            is_wide(dataset) ? fmt::format("{}{}", has_one_matrix ? "x" : dataset.name(), c + 1) : dataset.name();
      }
    }
  }
};

Table::Table(const std::string& path, const Strings& datasets, MatrixForm expected)
    : contents_(std::make_unique<Contents>(Contents{open_file(path)})) {
  const Record root = read_attributes(contents_->file);
  if (!root.has("lgm_data_version")) {
    contents_->open_foreign(datasets, expected);
    if (fields().empty()) refuse("its matrix has no column");
  } else if (root.integer("lgm_data_version") <= kDataFormatVersion) {
    contents_->open_converted();
  } else {
    refuse("it was written by a newer lgm. This one reads data files up to version {}", kDataFormatVersion);
  }
}

Table::~Table() = default;

Index Table::rows() const { return contents_->datasets[0].rows(); }
const std::vector<Field>& Table::fields() const { return contents_->fields; }
MatrixForm Table::matrix() const { return contents_->matrix; }
std::optional<Index> Table::label() const { return contents_->label; }
Index Table::sparse_entries() const { return contents_->sparse.empty() ? 0 : contents_->sparse[1].rows(); }

std::vector<double> Table::numbers(Index field, Index first, Index count) {
  silence_errors();
  const auto [dataset, column] = contents_->sources[field];
  std::vector<double> values = contents_->datasets[dataset].numbers(column, first, count);
  if (fields()[field].kind != Field::Kind::coded) return values;
  const auto levels = static_cast<double>(fields()[field].levels.size());
  for (double& code : values) {
    if (code >= levels) refuse("column '{}' has the code {}, but {} levels", fields()[field].name, code, levels);
    if (code < 0) code = kNaN;
  }
  return values;
}

Strings Table::texts(Index field, Index first, Index count) const {
  silence_errors();
  const auto [dataset, column] = contents_->sources[field];
  return contents_->datasets[dataset].texts(column, first, count);
}

SparseRows Table::sparse(Index first, Index count) const {
  silence_errors();
  SparseRows rows;
  if (contents_->sparse.empty() || count == 0) return rows;
  const auto require = [](bool holds) {
    if (!holds) refuse("its sparse rows are damaged");
  };
  std::vector<double> ends = contents_->sparse[0].numbers(0, first, count);
  const double start = first == 0 ? 0 : contents_->sparse[0].numbers(0, first - 1, 1)[0];
  double before = start;
  for (const double end : ends) {
    require(start >= 0 && end >= std::exchange(before, end) && end <= static_cast<double>(sparse_entries()));
    rows.ends.push_back(static_cast<Index>(end - start));
  }
  rows.values = contents_->sparse[2].numbers(0, static_cast<Index>(start), rows.ends.back());
  const std::vector<double> indices = contents_->sparse[1].numbers(0, static_cast<Index>(start), rows.ends.back());
  for (Index i = 0; i < count; ++i) {
    for (Index k = rows.start(i); k < rows.ends[i]; ++k) {
      require(indices[k] >= (k == rows.start(i) ? 0 : indices[k - 1] + 1) && indices[k] <= SparseRows::kLargestIndex);
      require(std::abs(rows.values[k]) < kLargestValue);
      rows.indices.push_back(static_cast<std::int32_t>(indices[k]));
    }
  }
  return rows;
}

}  // namespace lgm::hdf5
