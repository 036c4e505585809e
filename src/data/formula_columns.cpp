#include "data/formula_columns.hpp"

#include <set>

#include "data/graph_file.hpp"
#include "data/relatives_file.hpp"
#include "data/text/dates.hpp"
#include "formula/arithmetic.hpp"

namespace lgm {
namespace {

/// A column of numbers that the formula also reads as a factor is held twice.
std::string factor_column_name(const Expression& value) { return "factor(" + value.source() + ")"; }

/// The terms of all the formulas in one, which serves to find their columns.
Formula with_further_terms(Formula formula, const Spec& spec) {
  each_further_formula(spec, [&](const std::string& /*name*/, const Formula& further) {
    std::ranges::copy(further.fixed.terms, std::back_inserter(formula.fixed.terms));
    std::ranges::copy(further.calls, std::back_inserter(formula.calls));
  });
  return formula;
}

class FormulaColumns {
 public:
  FormulaColumns(const Spec& spec, const Header& header, const std::vector<ColumnKind>& kinds, Schema& schema)
      : spec_(spec), header_(header), kinds_(kinds), schema_(schema) {
    for (const std::string& name : spec.data.categorical) declared_.insert(header.require(name, "--categorical"));
    for (const std::string& name : spec.data.ignore) ignored_.insert(header.require(name, "--ignore"));
  }

  void add(Formula formula, Column target) {
    text_ = formula.text;
    check_subtractions(formula);
    target.name = formula.target.label();
    target.role = Role::target;
    if (formula.target.is_name()) {
      std::ignore = field_of(formula.target);
      schema_.columns.push_back(target);
    } else {
      note_sources(formula.target, true);
    }
    if (formula.trials) note_sources(*formula.trials, true);
    if (formula.event) note_sources(*formula.event, true);
    if (formula.offset) note_sources(*formula.offset, false);
    formula.each_variable([&](const Variable& variable) { note(variable); });
    each_further_formula(spec_, [&](const std::string& /*name*/, const Formula& further) {
      text_ = further.text;
      check_subtractions(further);
      further.each_variable([&](const Variable& variable) { note(variable); });
    });
    text_ = formula.text;
    formula = with_further_terms(std::move(formula), spec_);
    for (const auto& [field, need] : needs_) add_file_column(field, need);
    for (const Index field : declared_) {
      if (!needs_.contains(field))
        refuse_option("categorical", "names '{}', which --formula does not use.", header_.names()[field]);
    }

    if (!formula.target.is_name()) add_computed(target, formula.target);
    if (formula.trials) add_computed({"(trials)", Role::trials, Domain::count, "cbind()"}, *formula.trials);
    if (formula.event)
      add_computed({.name = "(event)",
                    .role = Role::event,
                    .domain = Domain::status,
                    .required_by = "Surv()",
                    .is_optional = true},
                   *formula.event);
    if (formula.offset) add_computed({"(offset)", Role::offset, Domain::real, "offset()"}, *formula.offset);
    formula.each_variable([&](const Variable& variable) { add_variable(variable); });
    for (const TermCall& call : formula.calls) call.each_call([&](const TermCall& each) { mark_factors(each); });
    for (const Interaction& term : formula.fixed.terms) close(term);
  }

 private:
  /// All the ways in which the formula reads one column of the files.
  struct Need {
    Expression first;        ///< Its first mention.
    bool as_itself = false;  ///< Whether a term reads it directly, and not only as a factor.
    bool as_factor = false;
    bool is_compared = false;  ///< Whether it is compared with text.
    std::optional<Expression> as_number;
    bool as_value = false;      ///< Whether anything but is.na() computes from it.
    bool by_predictor = false;  ///< Whether rows to predict need it.
    std::string formula = {};   ///< The text that has `first`.
  };

  [[noreturn]] void fail(const Expression& at, const std::string& problem) const {
    refuse_formula(text_, at.position, problem);
  }

  [[nodiscard]] Index field_of(const Expression& name) const {
    const Index field = header_.require(name.text, "--formula");
    if (ignored_.contains(field)) fail(name, fmt::format("uses '{}', which --ignore leaves out.", name.text));
    return field;
  }

  Need& need_of(const Expression& name) {
    Need& need = needs_.try_emplace(field_of(name), Need{.first = name, .formula = text_}).first->second;
    if (need.first.text != name.text) fail(name, fmt::format("spells '{}' in a second way.", need.first.text));
    return need;
  }

  /// A misspelt subtraction would leave in the very column that it is meant to take out.
  void check_subtractions(const Formula& formula) const {
    for (const std::vector<Expression>& atoms : formula.subtracted_in_vain) {
      if (formula.has_dot && atoms.size() == 1 && !atoms[0].is_name())
        fail(atoms[0],
             fmt::format("takes away {}, which is no term. To leave a column out of the dot, subtract its name.",
                         atoms[0].source()));
      for (const Expression& atom : atoms) {
        if (!atom.is_name()) continue;
        const std::string& name = header_.names()[header_.require(atom.text, "--formula")];
        if (name != atom.text)
          fail(atom, fmt::format("takes away '{}', but the column is spelled '{}'.", atom.text, name));
      }
    }
  }

  void note_sources(const Expression& expression, bool is_optional, bool is_tested_for_gaps = false) {
    if (const auto places = compared_with_text(expression))
      return note_comparison(expression, expression.arguments[(*places)[0]], expression.arguments[(*places)[1]],
                             is_optional);
    if (reads_calendar(expression)) {
      bool has_time = false;
      expression.each_name([&](const Expression& name) { has_time = has_time || is_time(name); });
      if (!has_time) fail(expression, fmt::format("needs a column of dates or timestamps in {}().", expression.text));
    }
    for (const Expression& argument : expression.arguments)
      note_sources(argument, is_optional, expression.calls("is.na"));
    if (!expression.is_name() || (expression.text == kPi && !contains(header_.names(), kPi))) return;
    Need& need = need_of(expression);
    need.as_number = need.formula == text_ ? expression : need.first;
    need.as_value = need.as_value || !is_tested_for_gaps;
    need.by_predictor = need.by_predictor || !is_optional;
  }

  [[nodiscard]] bool is_time(const Expression& name) const {
    const std::optional<Index> field = header_.find(name.text);
    return field && kinds_[*field].domain == Domain::time;
  }

  void note_comparison(const Expression& comparison, const Expression& name, const Expression& text, bool is_optional) {
    if (is_time(name)) {
      if (!parse_time(text.text))
        fail(text, fmt::format("needs a time such as \"2024-01-31\" here, since '{}' holds times.", name.text));
      return note_sources(name, is_optional);
    }
    if (!comparison.calls("==") && !comparison.calls("!=")) fail(comparison, "can compare with text only by == or !=.");
    Need& need = need_of(name);
    need.as_factor = true;
    need.is_compared = true;
    need.by_predictor = need.by_predictor || !is_optional;
  }

  /// Turns the text that a time is compared with into its number of days.
  void resolve_times(Expression& expression) const {
    if (const auto places = compared_with_text(expression); places && is_time(expression.arguments[(*places)[0]])) {
      Expression& text = expression.arguments[(*places)[1]];
      text = number_expression(parse_time(text.text).value());
    }
    for (Expression& argument : expression.arguments) resolve_times(argument);
  }

  void note(const Variable& variable) {
    if (!variable.value.is_name()) return note_sources(variable.value, false);
    Need& need = need_of(variable.value);
    need.by_predictor = true;
    (variable.as == Variable::As::factor ? need.as_factor : need.as_itself) = true;
    if (variable.as == Variable::As::number) need.as_number = need.formula == text_ ? variable.value : need.first;
  }

  void add_file_column(Index field, const Need& need) {
    const std::string& name = need.first.text;
    const auto has_role = std::ranges::find_if(schema_.columns, [&](const Column& each) {
      return each.role != Role::feature && each.role != Role::source && header_.find(each.name) == field;
    });
    if (has_role != schema_.columns.end()) {
      if (!need.as_itself && !need.as_factor && !has_role->has_levels() && has_role->name == name &&
          !need.by_predictor) {
        return;
      }
      refuse_formula(
          need.formula, need.first.position,
          fmt::format("uses '{}', which is also {}.", name,
                      has_role->role == Role::target ? "the target" : "the column of " + has_role->required_by));
    }
    const bool is_declared = declared_.contains(field) || kinds_[field].is_declared;
    const bool is_text = is_declared || kinds_[field].domain == Domain::category;
    if (need.is_compared && !is_text && !kinds_[field].is_logical && (need.as_number || need.as_itself))
      refuse_formula(need.formula, need.first.position,
                     fmt::format("compares '{}' with text, but it holds numbers.", name));
    if (is_text && need.as_number)
      refuse_formula(need.formula, need.as_number->position,
                     fmt::format("needs numbers here, but '{}' holds categories.", name));
    if (is_text || (!need.as_number && (!need.as_itself || kinds_[field].is_logical))) {
      schema_.columns.push_back(
          {name, Role::feature, Domain::category, is_declared || need.as_factor ? "--formula" : ""});
      // A target such as I(status == "ill") needs its source only in training.
      if (Column& added = schema_.columns.back(); !need.by_predictor)
        std::tie(added.role, added.is_optional) = std::pair(Role::source, true);
      return;
    }
    schema_.columns.push_back({.name = name,
                               .role = need.as_itself ? Role::feature : Role::source,
                               .domain = kinds_[field].domain,
                               .is_optional = !need.by_predictor,
                               .allows_gaps = !need.as_value && !need.as_itself && !need.as_factor});
  }

  void add_computed(Column column, Expression value) {
    resolve_times(value);
    column.expression = value.source();
    if (!schema_.find(column.name, true)) schema_.columns.push_back(std::move(column));
  }

  void add_variable(const Variable& variable) {
    const Expression& value = variable.value;
    if (value.is_name() && schema_.columns[schema_.find(value.text, false).value()].has_levels()) return;
    if (variable.as == Variable::As::factor) {
      add_computed({factor_column_name(value), Role::feature, Domain::category, "--formula"}, value);
    } else if (value.label() == schema_.target().name) {
      refuse_formula(text_, std::min(value.position, text_.size()),
                     fmt::format("uses {}, which is also the target.", value.label()));
    } else if (!value.is_name()) {
      // Only is.na() is computed and still `either`. Its values are logical, and so a factor.
      add_computed(variable.as == Variable::As::either
                       ? Column{value.label(), Role::feature, Domain::category, "--formula"}
                       : Column{value.label()},
                   value);
    }
  }

  void close(const Interaction& term) {
    for (const Variable& variable : term) {
      Column& column = schema_.columns[column_of(schema_, variable)];
      column.is_closed = column.has_levels();
    }
  }

  void mark_factors(const TermCall& call) {
    for (const Interaction& term : call.effects.terms) close(term);
    if (call.by) {
      // Copies that share their theta are groups, of which a new one has its prior.
      using enum TermCall::Kind;
      Column& by = schema_.columns[column_of(schema_, *call.by)];
      (contains<TermCall::Kind>({smooth, tensor_interaction, gp}, call.kind) ? by.is_closed : by.random) =
          by.has_levels();
    }
    for (const Variable& variable : call.grouping) schema_.columns[column_of(schema_, variable)].random = true;
    if (call.graph.empty()) return;
    Column& column = schema_.columns[column_of(schema_, call.grouping[0])];
    if (column.graph == call.graph && column.edges.empty() == (call.kind == TermCall::Kind::related)) return;
    if (!column.graph.empty())
      refuse_option("formula", "gives '{}' the files {} and {}. Copy the column for the second.", column.name,
                    column.graph, call.graph);
    if (call.kind != TermCall::Kind::related) return read_graph(call.graph, column);
    column.levels = call.has_pedigree ? Pedigree::read(call.graph).ids : RelationshipMatrix::read(call.graph).ids;
    column.graph = call.graph;
  }

  const Spec& spec_;
  const Header& header_;
  const std::vector<ColumnKind>& kinds_;
  Schema& schema_;
  std::string text_;  ///< The formula that is being read.
  std::set<Index> declared_;
  std::set<Index> ignored_;
  std::map<Index, Need> needs_;  ///< By field.
};

/// A gp() by a factor is one term for each of its levels.
Formula with_a_gp_for_each_level(Formula formula, const Schema& schema) {
  for (const TermCall& call : std::exchange(formula.calls, {})) {
    const Strings levels = call.kind == TermCall::Kind::gp && call.by
                               ? schema.columns[column_of(schema, *call.by)].levels.all()
                               : Strings();
    if (levels.empty()) formula.calls.push_back(call);
    for (Index k = 0; k < std::ssize(levels); ++k) {
      formula.calls.emplace_back(call).by_level = k;
      formula.calls.back().label += "=" + levels[k];
    }
  }
  return formula;
}

Strings without_response(Strings names, const Formula& formula) {
  const auto leave_out = [&](const Expression& name) { std::erase(names, name.text); };
  formula.target.each_name(leave_out);
  if (formula.trials) formula.trials->each_name(leave_out);
  if (formula.event) formula.event->each_name(leave_out);
  return names;
}

}  // namespace

void add_formula_columns(const Spec& spec, const Header& header, const std::vector<ColumnKind>& kinds, Column target,
                         const Strings& unclaimed, Schema& schema) {
  const Formula named = Formula::parse(spec.glm.formula);
  // The dot stands for the same columns now as when `formula_of` finds them in the schema.
  std::set<Index> fields;
  for (const std::string& name : unclaimed) fields.insert(header.require(name, "--formula"));
  with_further_terms(named, spec).each_variable([&](const Variable& variable) {
    if (variable.value.is_name()) fields.insert(header.require(variable.value.text, "--formula"));
  });
  Strings others;
  for (const Index field : fields) others.push_back(header.names()[field]);
  FormulaColumns(spec, header, kinds, schema)
      .add(Formula::parse(spec.glm.formula, without_response(others, named)), std::move(target));
}

Formula formula_of(const Spec& spec, const Schema& schema) {
  if (spec.has_formula()) {
    Strings others;
    for (const Index c : schema.features()) {
      if (!schema.columns[c].is_computed()) others.push_back(schema.columns[c].name);
    }
    return with_a_gp_for_each_level(
        Formula::parse(spec.glm.formula, without_response(others, Formula::parse(spec.glm.formula))), schema);
  }
  Formula formula{.fixed = {spec.intercept}};
  for (const bool has_levels : {false, true}) {
    for (const Index c : schema.features()) {
      const Column& column = schema.columns[c];
      if (column.has_levels() != has_levels) continue;
      const Interaction term{{.value = column.is_computed() ? parse_expression(column.expression)
                                                            : Expression{Expression::Kind::name, column.name},
                              .label = column.name,
                              .column = c}};
      if (column.random) formula.calls.push_back({.label = "(1 | " + column.name + ")", .grouping = term});
      if (!column.random) formula.fixed.terms.push_back(term);
    }
  }
  return formula;
}

void each_further_formula(const Spec& spec, const std::function<void(const std::string&, const Formula&)>& use) {
  for (const auto& each : {std::pair("scale", spec.likelihood.formula_scale), {"zero", spec.likelihood.formula_zero}}) {
    if (!each.second.empty())
      Formula::parse_further(each.first, each.second, [&](const Formula& formula) { use(each.first, formula); });
  }
}

void each_further_formula(const Spec& spec, const Schema& schema,
                          const std::function<void(const std::string&, const Formula&)>& use) {
  each_further_formula(spec, [&](const std::string& name, const Formula& formula) {
    use(name, with_a_gp_for_each_level(formula, schema));
  });
}

Index column_of(const Schema& schema, const Variable& variable) {
  if (variable.column) return *variable.column;
  const Expression& value = variable.value;
  const std::optional<Index> same = schema.find(value.label(), !value.is_name());
  if (same && (variable.as != Variable::As::factor || schema.columns[*same].has_levels())) return *same;
  return schema.find(factor_column_name(value), true).value();
}

Schema without_groups(Schema schema, const Spec& spec) {
  const Formula formula = with_further_terms(formula_of(spec, schema), spec);
  Formula others = formula;
  for (const TermCall& call : formula.calls) std::ranges::copy(call.factors, std::back_inserter(others.calls));
  for (TermCall& call : others.calls) {
    call.factors.clear();
    call.grouping.clear();
    if (call.by && schema.columns[column_of(schema, *call.by)].is_grouping()) call.by.reset();
  }
  std::set<Index> needed;
  const auto need_names = [&](const Expression& value) {
    value.each_name([&](const Expression& name) {
      if (const std::optional<Index> column = schema.find(name.text, false)) needed.insert(*column);
    });
  };
  others.each_variable([&](const Variable& variable) {
    needed.insert(column_of(schema, variable));
    need_names(variable.value);
  });
  if (formula.offset) need_names(*formula.offset);

  for (Index c = 0; c < schema.width(); ++c) {
    Column& column = schema.columns[c];
    if ((column.role == Role::feature || column.role == Role::source) && !needed.contains(c)) column.is_optional = true;
  }
  return schema;
}

}  // namespace lgm
