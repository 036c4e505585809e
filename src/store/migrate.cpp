#include "store/migrate.hpp"

#include "data/schema.hpp"
#include "formula/expression.hpp"
#include "spec/fields.hpp"

namespace lgm {
namespace {

Expression call_of(std::string function, std::vector<Expression> arguments) {
  return {.kind = Expression::Kind::call, .text = std::move(function), .arguments = std::move(arguments)};
}

/// Up to version 4, x %/% y was floor(x / y), which differs from R's where the quotient rounds to a whole number.
void spell_out_division(Expression& expression) {
  std::ranges::for_each(expression.arguments, spell_out_division);
  if (!expression.calls("%/%") && !expression.calls("%%")) return;
  const Expression x = call_of("(", {expression.arguments[0]});
  const Expression y = call_of("(", {expression.arguments[1]});
  const Expression quotient = call_of("floor", {call_of("/", {x, y})});
  expression = expression.calls("%/%") ? quotient : call_of("(", {call_of("-", {x, call_of("*", {y, quotient})})});
}

/// Up to version 4, a number in relevel() was the name of a level, and not its place. Returns whether there was one.
bool quote_references(Expression& expression) {
  bool has_changed = false;
  for (Expression& argument : expression.arguments) {
    const bool is_reference = expression.calls("relevel") && argument.kind == Expression::Kind::number;
    if (is_reference) argument.kind = Expression::Kind::text;
    has_changed = quote_references(argument) || is_reference || has_changed;
  }
  return has_changed;
}

void quote_references_in(std::string& formula) {
  const std::size_t tilde = formula.find('~');
  if (formula.find("relevel") == std::string::npos || tilde == std::string::npos) return;
  const bool is_one_sided = tilde == formula.find_first_not_of(' ');
  Expression whole = parse_expression(is_one_sided ? "0" + formula : formula);
  if (quote_references(whole)) formula = is_one_sided ? "~ " + whole.arguments[1].source() : whole.source();
}

void to_version_5(Record& file) {
  Spec spec = spec_from_json(file.group("provenance").text("options"));
  for (std::string* formula : {&spec.glm.formula, &spec.likelihood.formula_scale, &spec.likelihood.formula_zero})
    quote_references_in(*formula);
  file.open_group("provenance").set("options", spec_to_json(spec));

  if (file.has("schema")) {
    Schema schema = Schema::load(file.group("schema"));
    for (Column& column : schema.columns) {
      column.has_raw_durations = true;
      if (column.expression.find('%') == std::string::npos) continue;
      Expression expression = parse_expression(column.expression);
      spell_out_division(expression);
      column.expression = expression.source();
    }
    file.set_group("schema", schema.save());
  }
  if (file.group("model").has("stop_words")) file.open_group("model").set("word_rules", Index{1});
  file.open_group("optimizer").set("input_warnings", std::string());
}

}  // namespace

void migrate(Record& file, Index version) {
  if (version < 5) to_version_5(file);
}

}  // namespace lgm
