#include "hdf5/conventions.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/spec.hpp"
#include "hdf5/virtual_sources.hpp"

namespace lgm::hdf5 {
namespace {

[[noreturn]] void refuse_pandas_blocks() {
  refuse(
      "pandas has packed its columns into blocks, without their names.\nSave the table with to_csv(index=False), or "
      "with to_hdf(format='table', data_columns=True)");
}

/// Makes a column of integers the codes of the names in one column of `names`.
void set_categories(Dataset& codes, Index column, Dataset names, Index names_column) {
  if (names.shape().size() != 1 || names_column >= names.width())
    refuse("{} is no list of categories", names.describe());
  Field& field = codes.field(column);
  field = {field.name, Field::Kind::coded, names.texts(names_column, 0, names.rows()), true, true};
  if (!field.levels.empty()) return;
  for (const double value : names.numbers(names_column, 0, names.rows())) field.levels.push_back(fmt::to_string(value));
}

/// The CF conventions, sections 2.5.1, 4.4 and 8.1.
void apply_netcdf_attributes(Dataset& dataset) {
  Dataset::Decoding& decoding = dataset.decoding(0);
  for (const char* name : {"_FillValue", "missing_value"})
    std::ranges::copy(number_attribute(dataset.id(), name), std::back_inserter(decoding.missing));
  for (const double scale : number_attribute(dataset.id(), "scale_factor")) decoding.scale = scale;
  for (const double offset : number_attribute(dataset.id(), "add_offset")) decoding.offset = offset;

  const Record& attributes = dataset.attributes();
  if (text_attribute(attributes, "_Unsigned") == "true")
    decoding.wrap = std::ldexp(1, 8 * static_cast<int>(H5Tget_size(Handle(H5Dget_type(dataset.id())))));
  if (contains({"", "standard", "gregorian", "proleptic_gregorian"}, text_attribute(attributes, "calendar")))
    dataset.field(0).time_units = text_attribute(attributes, "units");
}

/// The format `table` describes member NAME in the attributes NAME_meta and NAME_dtype.
void apply_pandas_attributes(hid_t group, const std::string& folder, Dataset& table) {
  for (Index c = 0; c < table.width(); ++c) {
    const std::string name = table.field(c).name;
    const std::string type = text_attribute(table.attributes(), name + "_dtype");
    if (name.starts_with("values_block_") && !type.empty()) refuse_pandas_blocks();
    if (text_attribute(table.attributes(), name + "_meta") == "category")
      set_categories(table, c, Dataset(group, fmt::format("{}meta/{}/meta/table", folder, name)), 1);
    constexpr std::string_view kTime = "datetime64";
    if (!type.starts_with(kTime)) continue;
    const std::string unit = type == kTime ? "ns" : type.substr(kTime.size() + 1);
    table.field(c).time_units = unit.substr(0, unit.find_first_of(",]")) + " since 1970-01-01";
  }
}

/// AnnData keeps a column with categories, or with a mask of its missing values, as a group.
std::optional<Dataset> open_anndata_column(hid_t parent, const std::string& path) {
  const Handle group(H5Gopen2(parent, path.c_str(), H5P_DEFAULT));
  const std::string encoding = text_attribute(read_attributes(group, true), "encoding-type");
  std::optional<Dataset> column;
  if (encoding == "categorical") {
    set_categories(column.emplace(group, "codes"), 0, open_column(group, "categories").value(), 0);
  } else if (encoding.starts_with("nullable-")) {
    Dataset mask(group, "mask");
    if (mask.shape() != column.emplace(group, "values").shape()) refuse("the mask of '{}' has another shape", path);
    column->set_mask(std::move(mask));
  }
  if (column) column->rename(path.substr(path.rfind('/') + 1));
  return column;
}

}  // namespace

std::optional<Dataset> open_column(hid_t group, const std::string& name) {
  if (is_group(group, name)) return open_anndata_column(group, name);
  Dataset dataset(group, name);
  if (text_attribute(dataset.attributes(), "NAME").starts_with(kBareDimensionMark)) return std::nullopt;
  require_virtual_sources(dataset.id(), dataset.name());

  const std::string folder = name.substr(0, name.rfind('/') + 1);
  const std::string old_categories = folder + "__categories/" + dataset.name();  // AnnData before 0.8 has them there.
  if (dataset.is_compound()) {
    apply_pandas_attributes(group, folder, dataset);
  } else if (exists(group, old_categories)) {
    set_categories(dataset, 0, Dataset(group, old_categories), 0);
  } else if (dataset.field(0).kind == Field::Kind::number) {
    apply_netcdf_attributes(dataset);
  }
  return dataset;
}

void require_readable_group(hid_t group) {
  if (text_attribute(read_attributes(group, true), "pandas_type") == "frame") refuse_pandas_blocks();
}

}  // namespace lgm::hdf5
