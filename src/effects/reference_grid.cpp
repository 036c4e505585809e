#include "effects/reference_grid.hpp"

#include <algorithm>
#include <map>
#include <numbers>
#include <set>
#include "core/random.hpp"
#include "data/computed_columns.hpp"
#include "data/text/dates.hpp"
#include "data/text/fields.hpp"
#include "formula/arithmetic.hpp"
#include "predict/gaps.hpp"

namespace lgm {
namespace {

Index file_column(const Schema& schema, const std::string& name) { return schema.find(name).value_or(schema.width()); }

/// The columns from which a feature is computed.
std::set<Index> sources_of(const Schema& schema, const Column& column) {
  std::set<Index> found;
  if (column.role != Role::feature || !column.is_computed()) return found;
  parse_expression(column.expression).each_name([&](const Expression& name) {
    found.insert(file_column(schema, name.text));
  });
  found.erase(schema.width());
  return found;
}

/// A computed factor takes the level that is nearest to its value.
void recompute(const Schema& schema, Index c, Columns& rows) {
  const Column& column = schema.columns[c];
  std::map<std::string, Vector> in_units;
  const auto values_of = [&](const std::string& name) {
    const Index source = file_column(schema, name);
    Vector values = Vector::Constant(rows.rows, std::numbers::pi);
    if (source < schema.width())
      values = schema.columns[source].centre + schema.columns[source].scale * as_vector(rows.dense[source]).array();
    return in_units.try_emplace(name, std::move(values)).first->second.data();
  };
  const auto is_level = [&](const std::string& name, double code, const std::string& text) {
    const Column& source = schema.columns[file_column(schema, name)];
    return is_level_named(source, source.levels, code, text);
  };
  rows.dense[c] = compute(parse_expression(column.expression), rows.rows, {values_of, is_level});
  Vector levels(column.levels.size());
  std::ranges::transform(column.levels, levels.data(), [](const std::string& level) {
    return parse_number(level, {}).value_or(parse_time(level).value_or(kInfinity));
  });
  for (double& value : rows.dense[c]) {
    Index nearest = 0;
    if (column.has_levels()) (levels.array() - value).abs().minCoeff(&nearest);
    value = column.has_levels() ? static_cast<double>(column.is_grouping() ? levels.size() : nearest)
                                : (value - column.centre) / column.scale;
  }
}

}  // namespace

std::vector<Index> input_columns(const Schema& schema) {
  std::set<Index> found;
  for (const Index c : schema.features()) {
    if (!schema.columns[c].is_computed()) found.insert(c);
    found.merge(sources_of(schema, schema.columns[c]));
  }
  return {found.begin(), found.end()};
}

Vector grid_values(const Column& column, Index points) {
  const Index levels = std::ssize(column.levels);
  if (column.has_levels()) return Vector::LinSpaced(levels, 0, static_cast<double>(levels - 1)).array().round();
  return Vector::LinSpaced(column.most > column.least ? points : 1, column.least, column.most);
}

Matrix crossed(const Vector& first, const Vector& second) {
  return Matrix::NullaryExpr(first.size() * second.size(), 2, [&](Index i, Index c) {
    return c == 0 ? first[i % first.size()] : second[i / first.size()];
  });
}

ReferenceGrid::ReferenceGrid(const Schema& schema, std::vector<Index> varied, Index most_rows)
    : schema_(schema), varied_(std::move(varied)) {
  const std::vector<Index> inputs = input_columns(schema);
  std::vector<Index> factors;
  Index combinations = 1;
  for (const Index c : inputs) {
    const Column& column = schema.columns[c];
    if (!column.has_levels() || column.is_grouping() || contains(varied_, c)) continue;
    factors.push_back(c);
    combinations = std::min(combinations * std::ssize(column.levels), most_rows + 1);
  }
  const Index rows = reference_.rows = std::min(combinations, most_rows);
  for (Index c = 0; c < schema.width(); ++c) {
    const Column& column = schema.columns[c];
    double value = column.role == Role::trials || column.role == Role::weight ? 1 : filler_of(column);
    if (contains(inputs, c))
      value = column.has_levels() ? static_cast<double>(column.levels.size())
                                  : (column.mean - column.centre) / column.scale;
    reference_.dense.emplace_back(rows, value);
  }
  const Random random(0, Purpose::swaps);
  for (Index stride = 1; const Index c : factors) {
    const Index levels = std::ssize(schema.columns[c].levels);
    for (Index i = 0; i < rows; ++i) {
      const Index level = combinations == rows ? i / stride % levels : random.permuted(i, rows, c) * levels / rows;
      reference_.dense[c][i] = static_cast<double>(level);
    }
    if (combinations == rows) stride *= levels;
  }
}

Columns ReferenceGrid::rows_at(const Matrix& cells) const {
  Columns rows{0, std::vector<std::vector<double>>(schema_.columns.size())};
  for (Index cell = 0; cell < cells.rows(); ++cell) {
    rows.append(reference_, 0, size());
    for (Index k = 0; k < std::ssize(varied_); ++k) {
      const Column& column = schema_.columns[varied_[k]];
      std::fill_n(&rows.dense[varied_[k]][cell * size()], size(), (cells(cell, k) - column.centre) / column.scale);
    }
  }
  for (const Index c : schema_.features()) {
    if (schema_.columns[c].is_computed()) recompute(schema_, c, rows);
  }
  return rows;
}

Columns with_input_from(const Schema& schema, Columns rows, Index column, const std::vector<Index>& sources) {
  const auto move_values = [&](Index c) {
    const Vector moved = as_vector(rows.dense[c])(sources);
    rows.dense[c].assign(moved.begin(), moved.end());
  };
  move_values(column);
  for (const Index c : schema.features()) {
    const std::set<Index> inputs = sources_of(schema, schema.columns[c]);
    // An indicator of missing values cannot be computed again from the imputed ones.
    if (inputs.contains(column)) inputs.size() == 1 ? move_values(c) : recompute(schema, c, rows);
  }
  return rows;
}

}  // namespace lgm
