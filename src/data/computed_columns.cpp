#include "data/computed_columns.hpp"

#include <fmt/ranges.h>

#include <numbers>

#include "formula/arithmetic.hpp"

namespace lgm {

void compute_columns(Cells& cells, Chunk& chunk) {
  const std::vector<Column>& columns = cells.schema().columns;
  const auto index_of = [&](const std::string& name) {
    return cells.schema().find(name).value_or(std::ssize(columns));
  };
  auto& dense = chunk.columns.dense;
  std::vector<double> pi;
  const auto values_of = [&](const std::string& name) {
    if (const Index c = index_of(name); c < std::ssize(columns)) return dense[c].data();
    pi.assign(chunk.columns.rows, std::numbers::pi);
    return pi.data();
  };
  for (Index c = 0; c < std::ssize(columns); ++c) {
    const Column& column = columns[c];
    if (!column.is_computed()) continue;
    const Expression expression = parse_expression(column.expression);
    dense[c] = compute(expression, chunk.columns.rows, values_of);
    convert_rows(chunk, [&](Index i) {
      if (std::isfinite(dense[c][i])) return;
      Strings inputs;
      bool is_missing = false;
      expression.each_name([&](const Expression& name) {
        if (index_of(name.text) == std::ssize(columns)) return;
        const double value = values_of(name.text)[i];
        is_missing = is_missing || std::isnan(value);
        inputs.push_back(fmt::format("column '{}' is {}", name.text, value));
      });
      if (!is_missing)
        chunk.place(i).refuse(cells.paths(), "{}, so {} is not a finite number.", fmt::join(inputs, " and "),
                              column.expression);
      // Without a number of trials, a prediction is of one trial.
      if (column.role == Role::trials && cells.use() == Use::predicting) dense[c][i] = 1;
    });
    if (column.has_levels())
      cells.from_numbers(c, expression.is_name() && columns[index_of(expression.text)].domain == Domain::time, chunk);
  }
}

}  // namespace lgm
