#include "model/gp/inputs.hpp"

#include <numbers>

#include "core/error.hpp"
#include "data/formats/csv_file.hpp"
#include "data/levels.hpp"
#include "data/text/dates.hpp"
#include "data/text/fields.hpp"
#include "data/text/names.hpp"

namespace lgm {
namespace {

constexpr double kIndicator = 1 / std::numbers::sqrt2;
constexpr Index kMostGpLevels = 1000;

/// A field as a shard would hold it.
std::optional<double> value_of(const Column& column, std::string_view field, Decimal decimal) {
  if (column.has_levels()) {
    const auto found = std::ranges::find(column.levels, spelling_in(column, field));
    if (found != column.levels.end()) return static_cast<double>(found - column.levels.begin());
  } else if (const auto number = column.domain == Domain::time ? parse_time(field) : parse_number(field, decimal)) {
    return (*number - column.centre) / column.scale;
  }
  return std::nullopt;
}

}  // namespace

Inputs::Inputs(const Schema& schema) : target_scale_(schema.find(Role::target) ? schema.target().scale : 1) {
  for (const Index c : schema.features()) {
    const Column& column = schema.columns[c];
    if (std::ssize(column.levels) > kMostGpLevels) {
      refuse(
          "column '{0}' has {1} categories, and a GP takes at most {2}.\n"
          "Leave it out with --ignore {0}, or use --model glm with --random {0}.",
          column.name, column.levels.size(), kMostGpLevels);
    }
    features_.push_back({&column, c, dimensions_, std::ssize(column.levels) + 1});
    dimensions_ += features_.back().width;
  }
  if (features_.empty()) refuse("a GP needs at least one feature.");
}

Strings Inputs::names() const {
  Strings all;
  for (const Feature& feature : features_) {
    const Column& column = *feature.column;
    for (const std::string& level : column.levels) all.push_back(column.name + "=" + level);
    all.push_back(column.has_levels() ? column.name + "=(unseen)" : column.name);
  }
  return all;
}

Vector Inputs::spreads() const {
  Vector all(dimensions_);
  for (const Feature& feature : features_)
    all.segment(feature.first, feature.width).setConstant(feature.column->spread());
  return all;
}

void Inputs::fill(const Rows& rows, Matrix& out) const {
  out.resize(rows.count(), dimensions_);
  for (const Feature& feature : features_) {
    const double* values = rows.column(feature.index);
    if (feature.column->has_levels()) {
      out.middleCols(feature.first, feature.width).setZero();
      for (Index i = 0; i < rows.count(); ++i) out(i, feature.first + static_cast<Index>(values[i])) = kIndicator;
    } else {
      std::copy_n(values, rows.count(), out.col(feature.first).data());
    }
  }
}

Matrix Inputs::in_units(Matrix points) const {
  for (const Feature& feature : features_) {
    const Column& column = *feature.column;
    auto part = points.middleCols(feature.first, feature.width).array();
    part = part * (column.has_levels() ? 1 / kIndicator : column.scale) + column.centre;
  }
  return points;
}

Matrix Inputs::read(const std::string& path) const {
  const CsvFile file(path);
  Columns columns;
  columns.dense.resize(features_.back().index + 1);
  file.each_record([&](const CsvRecord& record) {
    for (const Feature& feature : features_) {
      const Column& column = *feature.column;
      const std::string_view field = record.fields[file.header().require(column.name, "--inducing-init")];
      const auto value = value_of(column, field, file.decimal());
      if (!value) {
        refuse("{}:{}: column '{}' is {}, which is not a {}.", path, record.line, column.name, quoted_field(field),
               column.has_levels() ? "category of the data" : "value like the data's");
      }
      columns.dense[feature.index].push_back(*value);
    }
    ++columns.rows;
  });
  if (columns.rows == 0) refuse("{}: there is no row below the header.", path);
  Matrix points;
  fill(Rows(columns), points);
  return points;
}

}  // namespace lgm
