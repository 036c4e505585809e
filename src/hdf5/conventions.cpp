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
  // pandas sorts the categories that it finds for itself, so any other order was chosen.
  if (names.field(names_column).kind == Field::Kind::text) {
    field.is_ordered = !std::ranges::is_sorted(field.levels);
    return;
  }
  const std::vector<double> values = names.numbers(names_column, 0, names.rows());
  field.is_ordered = !std::ranges::is_sorted(values);
  if (!field.levels.empty()) return;
  for (const double value : values) field.levels.push_back(fmt::to_string(value));
}

/// What netCDF leaves in the entries that were never written, unless _FillValue says otherwise. Bytes have none.
std::vector<double> default_fill_value(hid_t type) {
  constexpr double kOfFloats = 9.9692099683868690e+36;
  const int bits = 8 * static_cast<int>(H5Tget_size(type));
  if (H5Tget_class(type) == H5T_FLOAT) return {kOfFloats};
  if (bits == 8) return {};
  return {H5Tget_sign(type) == H5T_SGN_2 ? 1 - std::ldexp(1, bits - 1) : std::ldexp(1, bits) - 1};
}

/// The CF conventions, sections 2.5.1, 4.4 and 8.1.
void apply_netcdf_attributes(Dataset& dataset) {
  const Handle type(H5Dget_type(dataset.id()));
  const Record& attributes = dataset.attributes();
  const auto numbers = [&](const char* name) { return number_attribute(dataset.id(), name); };
  // An attribute may be a double where the values are single, and must then be rounded as they were.
  const auto as_stored = [&](const char* name) {
    std::vector<double> values = numbers(name);
    if (H5Tget_class(type) == H5T_FLOAT && H5Tget_size(type) == sizeof(float)) {
      for (double& value : values) value = static_cast<float>(value);
    }
    return values;
  };
  Dataset::Decoding& decoding = dataset.decoding(0);
  const bool is_netcdf = H5Aexists(dataset.id(), "DIMENSION_LIST") > 0 || attributes.has("_Netcdf4Dimid");
  for (const char* name : {"_FillValue", "missing_value"})
    std::ranges::copy(as_stored(name), std::back_inserter(decoding.missing));
  if (is_netcdf && numbers("_FillValue").empty())
    std::ranges::copy(default_fill_value(type), std::back_inserter(decoding.missing));
  if (text_attribute(attributes, "_Unsigned") == "true")
    decoding.wrap = std::ldexp(1, 8 * static_cast<int>(H5Tget_size(type)));
  for (const double scale : numbers("scale_factor")) decoding.scale = scale;
  for (const double offset : numbers("add_offset")) decoding.offset = offset;

  const auto unwrapped = [&](double limit) { return limit < 0 ? limit + decoding.wrap : limit; };
  for (const double least : as_stored("valid_min")) decoding.least = unwrapped(least);
  for (const double most : as_stored("valid_max")) decoding.most = unwrapped(most);
  if (const std::vector<double> range = as_stored("valid_range"); range.size() == 2) {
    decoding.least = unwrapped(range[0]);
    decoding.most = unwrapped(range[1]);
  }

  Field& field = dataset.field(0);
  field.units = text_attribute(attributes, "units");
  field.calendar = text_attribute(attributes, "calendar");
  field.is_duration = text_attribute(attributes, "dtype").starts_with("timedelta64");  // xarray marks them so.
}

/// The format `table` describes member NAME in the attributes NAME_meta and NAME_dtype.
void apply_pandas_attributes(hid_t group, const std::string& folder, Dataset& table) {
  for (Index c = 0; c < table.width(); ++c) {
    const std::string name = table.field(c).name;
    const std::string type = text_attribute(table.attributes(), name + "_dtype");
    if (name.starts_with("values_block_") && !type.empty()) refuse_pandas_blocks();
    if (text_attribute(table.attributes(), name + "_meta") == "category")
      set_categories(table, c, Dataset(group, fmt::format("{}meta/{}/meta/table", folder, name)), 1);
    Field& field = table.field(c);
    field.is_duration = type.starts_with("timedelta64");
    if (!field.is_duration && !type.starts_with("datetime64")) continue;
    const std::size_t bracket = type.find('[');
    field.units =
        bracket == std::string::npos ? "ns" : type.substr(bracket + 1, type.find_first_of(",]") - bracket - 1);
    if (!field.is_duration) field.units += " since 1970-01-01";
  }
}

/// AnnData keeps a column with categories, or with a mask of its missing values, as a group.
std::optional<Dataset> open_anndata_column(hid_t parent, const std::string& path) {
  const Handle group(H5Gopen2(parent, path.c_str(), H5P_DEFAULT));
  const std::string encoding = text_attribute(read_attributes(group, true), "encoding-type");
  std::optional<Dataset> column;
  if (encoding == "categorical") {
    set_categories(column.emplace(group, "codes"), 0, open_column(group, "categories").value(), 0);
    if (number_attribute(group, "ordered") == std::vector{1.0}) column->field(0).is_ordered = true;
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
  // netCDF keeps the type of an enumeration beside its variables.
  if (H5Iget_type(Handle(H5Oopen(group, name.c_str(), H5P_DEFAULT))) == H5I_DATATYPE) return std::nullopt;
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
  } else if (dataset.field(0).kind == Field::Kind::coded) {
    dataset.decoding(0).missing = number_attribute(dataset.id(), "_FillValue");
  }
  return dataset;
}

void require_readable_group(hid_t group) {
  if (text_attribute(read_attributes(group, true), "pandas_type") == "frame") refuse_pandas_blocks();
}

}  // namespace lgm::hdf5
