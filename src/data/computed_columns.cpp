#include "data/computed_columns.hpp"

#include <fmt/ranges.h>

#include <numbers>

#include "cluster/cluster.hpp"
#include "core/exact_sum.hpp"
#include "formula/arithmetic.hpp"

namespace lgm {

namespace {

/// The mean and the sd, with n - 1, of an expression over the rows that have a value.
std::pair<double, double> moments_of_expression(Cluster& cluster, const Shard& shard, const Schema& schema,
                                                const Expression& expression) {
  const auto sums_about = [&](double centre) {
    std::vector<ExactSum> sums(3);
    cluster.together([&] {
      shard.each_block([&](const Rows& rows, Index /*first_row*/) {
        const std::vector<double> pi(rows.count(), std::numbers::pi);
        const Operands operands{[&](const std::string& name) {
                                  const std::optional<Index> c = schema.find(name);
                                  return c ? rows.column(*c) : pi.data();
                                },
                                [&](const std::string& name, double code, const std::string& text) {
                                  const Column& column = schema.columns[schema.find(name).value()];
                                  return is_level_named(column, column.levels, code, text);
                                }};
        for (const double value : compute(expression, rows.count(), operands)) {
          if (!std::isnan(value)) add_each(sums, std::array{1.0, value - centre, square(value - centre)});
        }
      });
    });
    cluster.sum(sums);
    return values_of(sums);
  };
  const std::vector<double> plain = sums_about(0);
  const double mean = plain[0] > 0 ? plain[1] / plain[0] : 0;
  return {mean, plain[0] > 1 ? std::sqrt(sums_about(mean)[2] / (plain[0] - 1)) : 0};
}

}  // namespace

bool is_level_named(const Column& column, const Strings& names, double code, const std::string& text) {
  if (code >= static_cast<double>(names.size())) return false;
  const std::string& name = names[static_cast<std::size_t>(code)];
  if (name == text) return true;
  const std::optional<bool> truth = column.is_text ? std::nullopt : parse_boolean(name);
  return truth ? truth == parse_boolean(text) : spelling_in(column, name) == spelling_in(column, text);
}

bool settle_expressions(Cluster& cluster, const Spec& spec, const Shard& shard, Schema& schema) {
  bool has_new_scales = false;
  const std::function<void(Expression&)> settle = [&](Expression& expression) {
    std::ranges::for_each(expression.arguments, settle);
    if (const auto places = compared_with_text(expression)) {
      const Column& column = schema.columns[schema.find(expression.arguments[(*places)[0]].text).value()];
      const std::string& text = expression.arguments[(*places)[1]].text;
      bool is_there = false;
      for (std::size_t code = 0; code < column.levels.size() && !is_there; ++code)
        is_there = is_level_named(column, column.levels, static_cast<double>(code), text);
      if (!is_there)
        refuse_option("formula", "compares '{}' with {}, which no row has.", column.name, quoted_field(text));
    }
    if (!lacks_moments(expression)) return;
    if (spec.solver.certifiable)
      refuse_option("certifiable",
                    "cannot take {}, whose moments come from all the rows.\nGive them, as in scale(x, 10, 2).",
                    expression.source());
    const auto [mean, sd] = moments_of_expression(cluster, shard, schema, expression.arguments[0]);
    give_moments(expression, mean, sd);
    has_new_scales = true;
  };
  for (Column& column : schema.columns) {
    if (!column.is_computed()) continue;
    Expression expression = parse_expression(column.expression);
    settle(expression);
    if (has_new_scales) column.expression = expression.source();
  }
  return has_new_scales;
}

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
  const auto is_level = [&](const std::string& name, double code, const std::string& text) {
    return is_level_named(columns[index_of(name)], cells.levels(index_of(name)).names(), code, text);
  };
  for (Index c = 0; c < std::ssize(columns); ++c) {
    const Column& column = columns[c];
    if (!column.is_computed()) continue;
    const Expression expression = parse_expression(column.expression);
    dense[c] = compute(expression, chunk.columns.rows, {values_of, is_level});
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
