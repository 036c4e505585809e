#include "formula/formula.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/error.hpp"
#include "formula/arithmetic.hpp"
#include "formula/call_arguments.hpp"
#include "formula/term_algebra.hpp"
#include "formula/term_calls.hpp"

namespace lgm {
namespace {

using As = Variable::As;

Expression sum_expression(const Expression& left, const Expression& right) {
  const auto enclosed = [](const Expression& part) {
    const bool is_operation = part.kind == Expression::Kind::call && part.arguments.size() == 2;
    return is_operation ? Expression{.kind = Expression::Kind::call, .text = "(", .arguments = {part}} : part;
  };
  return {.kind = Expression::Kind::call, .text = "+", .arguments = {enclosed(left), enclosed(right)}};
}

bool is_term_call(const Expression& atom) {
  return atom.kind == Expression::Kind::call &&
         (atom.text == "(" || atom.text == "offset" || is_term_function(atom.text));
}

/// The value inside any I() or parentheses.
const Expression& unwrapped(const Expression& value) {
  return (value.calls("I") || value.calls("(")) && value.arguments.size() == 1 ? unwrapped(value.arguments[0]) : value;
}

/// R gives a comparison a logical value, which a model matrix codes as a factor.
bool is_comparison(const Expression& value) {
  const Expression& inside = unwrapped(value);
  return inside.kind == Expression::Kind::call && contains({"<", ">", "<=", ">=", "==", "!="}, inside.text);
}

class FormulaReader {
 public:
  FormulaReader(const std::string& text, const Strings& others) : text_(text), others_(others) {}

  Formula read() && {
    const Expression whole = parse_expression(text_);
    if (!whole.calls("~")) fail(Expression(), "needs a target and a ~, as in y ~ x.");
    if (whole.arguments[0].calls("~")) fail(whole, "has a second ~.");
    // The target 0 stands for none, as in a topic model.
    if (whole.arguments[0].kind == Expression::Kind::number && whole.arguments[0].value == 0) {
      formula_.target = whole.arguments[0];
    } else {
      read_target(whole.arguments[0]);
    }
    TermAlgebra algebra(text_, others_);
    TermAlgebra::Sum sum = algebra.expand(whole.arguments[1]);
    std::erase_if(sum.products, [&](const TermAlgebra::Product& product) {
      const bool is_call = std::ranges::all_of(product, [&](Index atom) { return is_term_call(algebra.atom(atom)); });
      if (is_call && product.size() > 2) fail(algebra.atom(product[2]), "multiplies more than two terms.");
      if (is_call && product.size() == 1) read_call(algebra.atom(product[0]));
      if (is_call && product.size() == 2) {
        const auto& [first, second] = std::tie(algebra.atom(product[0]), algebra.atom(product[1]));
        add(calls_.read_product(first, second), second, fmt::format("{}:{}", first.source(), second.source()));
      }
      return is_call;
    });
    formula_.fixed = effects_of(algebra, sum);
    formula_.has_dot = algebra.has_met_dot();
    for (const TermAlgebra::Product& product : algebra.subtracted_in_vain()) {
      std::vector<Expression>& atoms = formula_.subtracted_in_vain.emplace_back();
      for (const Index atom : product) atoms.push_back(algebra.atom(atom));
    }
    formula_.text = text_;
    return std::move(formula_);
  }

 private:
  [[noreturn]] void fail(const Expression& at, const std::string& problem) const {
    refuse_formula(text_, at.position, problem);
  }

  /// An expression that gives one number for each row.
  [[nodiscard]] Expression column(Expression value) const {
    require_arithmetic(text_, value);
    bool has_name = false;
    value.each_name([&](const Expression& /*name*/) { has_name = true; });
    if (!has_name) fail(value, "needs a column here.");
    value.keyword.clear();
    return value;
  }

  void read_target(const Expression& target) {
    if (target.calls("Surv")) {
      const CallArguments arguments(text_, target, 2, 2, {});
      formula_.target = column(*arguments.unnamed()[0]);
      formula_.event = column(*arguments.unnamed()[1]);
      return;
    }
    if (target.calls("ordered") || target.calls("factor"))
      return read_target(*CallArguments(text_, target, 1, 1, {}).unnamed()[0]);
    if (!target.calls("cbind")) {
      formula_.target = column(target);
      return;
    }
    const CallArguments arguments(text_, target, 2, 2, {});
    formula_.target = column(*arguments.unnamed()[0]);
    const Expression failures = column(*arguments.unnamed()[1]);
    // From cbind(s, n - s) the trials are n alone, so that rows to predict need no s.
    const bool is_difference = failures.calls("-") && failures.arguments.size() == 2 &&
                               failures.arguments[1].source() == formula_.target.source();
    formula_.trials = is_difference ? failures.arguments[0] : sum_expression(formula_.target, failures);
  }

  [[nodiscard]] Variable variable(const Expression& atom, As as) const {
    if (atom.calls("|") || atom.calls("||")) fail(atom, "needs parentheses around a term with a bar, as in (1 | g).");
    if (is_term_call(atom)) {
      fail(atom, fmt::format("can have {} only as a term of its own.{}", atom.source(),
                             is_term_function(atom.text) ? " For one in each group, give it by = g." : ""));
    }
    if (as != As::number && (atom.calls("factor") || atom.calls("as.factor") || atom.calls("relevel"))) {
      const CallArguments arguments(text_, atom, 1, atom.calls("relevel") ? 2 : 1, {"ref"});
      Variable factor = variable(*arguments.unnamed()[0], As::factor);
      const Expression* reference = arguments.unnamed().size() == 2 ? arguments.unnamed()[1] : arguments.named("ref");
      if (reference != nullptr && atom.calls("relevel") && reference->kind == Expression::Kind::number) {
        factor.reference_place = arguments.whole(*reference, 1, std::numeric_limits<std::int32_t>::max());
      } else if (reference != nullptr) {
        factor.reference = arguments.text(*reference);
      }
      return factor;
    }
    if (as != As::number && atom.calls("C")) {
      const CallArguments arguments(text_, atom, 1, 2, {});
      Variable factor = variable(*arguments.unnamed()[0], As::factor);
      if (arguments.unnamed().size() == 2 && arguments.unnamed()[1]->calls("Treatment")) {
        const CallArguments of_coding(text_, *arguments.unnamed()[1], 0, 1, {"reference"});
        const Expression* reference =
            of_coding.unnamed().empty() ? of_coding.named("reference") : of_coding.unnamed()[0];
        if (reference != nullptr) factor.reference = of_coding.text(*reference);
        return factor;
      }
      if (arguments.unnamed().size() == 2) factor.contrasts = Contrasts::read(arguments, *arguments.unnamed()[1]);
      return factor;
    }
    if (as == As::either && atom.calls("cbind") && !atom.arguments.empty()) {
      Variable all{.as = As::number, .label = atom.source()};
      for (const Expression& part : atom.arguments) {
        all.parts.push_back(variable(part, As::number));
        if (!part.keyword.empty()) all.parts.back().label = part.keyword;
      }
      all.value = all.parts[0].value;
      return all;
    }
    if (as == As::either && atom.calls("poly")) {
      constexpr Index kHighestDegree = 20;
      const CallArguments arguments(text_, atom, 1, 2, {"degree", "raw"});
      const Expression* degree = arguments.unnamed().size() == 2 ? arguments.unnamed()[1] : arguments.named("degree");
      const Expression* raw = arguments.named("raw");
      return {column(*arguments.unnamed()[0]),
              As::number,
              atom.source(),
              {},
              degree != nullptr ? arguments.whole(*degree, 1, kHighestDegree) : 1,
              raw != nullptr && arguments.flag(*raw)};
    }
    if (as == As::either && !atom.is_name() && !unwrapped(atom).calls("is.na"))
      as = is_comparison(atom) ? As::factor : As::number;
    return {column(atom), as, atom.label()};
  }

  [[nodiscard]] Effects effects_of(const TermAlgebra& algebra, const TermAlgebra::Sum& sum, As as = As::either) const {
    Effects effects{sum.intercept.value_or(true)};
    for (const TermAlgebra::Product& product : sum.products) {
      Interaction& term = effects.terms.emplace_back();
      for (const Index atom : product) term.push_back(variable(algebra.atom(atom), as));
    }
    return effects;
  }

  /// One side of a bar.
  [[nodiscard]] Effects side(const Expression& expression, As as) const {
    const Strings none;
    TermAlgebra algebra(text_, none);
    const TermAlgebra::Sum sum = algebra.expand(expression);
    if (algebra.has_met_dot()) fail(expression, "cannot have . beside a bar.");
    if (as == As::factor && (sum.products.empty() || sum.intercept)) fail(expression, "needs a column of groups here.");
    return effects_of(algebra, sum, as);
  }

  [[nodiscard]] Interaction one_grouping(const Expression& expression) const {
    Effects groupings = side(expression, As::factor);
    if (groupings.terms.size() > 1) fail(expression, "needs one grouping here, such as g or g:h.");
    return std::move(groupings.terms[0]);
  }

  /// Terms that differ only in their settings are each labelled by their whole `source`.
  void add(TermCall term, const Expression& at, const std::string& source) {
    const auto relabel = [](TermCall& call, const std::string& label) {
      for (TermCall& factor : call.factors)
        factor.label.replace(factor.label.size() - call.label.size(), call.label.size(), label);
      call.label = label;
    };
    const std::string label = term.label;
    for (std::size_t k = 0; k < spellings_.size(); ++k) {
      if (spellings_[k].first != label) continue;
      if (term.kind == TermCall::Kind::group) fail(at, fmt::format("has {} twice.", label));
      relabel(formula_.calls[k], spellings_[k].second);
      relabel(term, source);
    }
    spellings_.emplace_back(label, source);
    formula_.calls.push_back(std::move(term));
  }

  void read_bar(const Expression& bar) {
    const Effects effects = side(bar.arguments[0], As::either);
    if (!effects.intercept && effects.terms.empty()) fail(bar, "has no effect before this bar.");
    for (const Interaction& grouping : side(bar.arguments[1], As::factor).terms) {
      add({.label = fmt::format("({} {} {})", bar.arguments[0].source(), bar.text, label_of(grouping)),
           .grouping = grouping,
           .effects = effects,
           .is_correlated = bar.text == "|"},
          bar, "");
    }
  }

  void read_call(const Expression& call) {
    if (call.calls("(")) return read_bar(call.arguments[0]);
    if (is_term_function(call.text)) return add(calls_.read(call), call, call.source());
    const Expression offset = column(*CallArguments(text_, call, 1, 1, {}).unnamed()[0]);
    formula_.offset = formula_.offset ? sum_expression(*formula_.offset, offset) : offset;
  }

  const std::string& text_;
  const Strings& others_;
  Formula formula_;
  std::vector<std::pair<std::string, std::string>> spellings_;  ///< For each call, its short label and its source.
  TermCallReader calls_{text_, [this](const Expression& atom, As as) { return variable(atom, as); },
                        [this](const Expression& expression) { return one_grouping(expression); }};
};

void each_in(const std::vector<Interaction>& terms, const std::function<void(const Variable&)>& visit) {
  for (const Interaction& term : terms) {
    for (const Variable& variable : term) variable.each_column(visit);
  }
}

}  // namespace

void Variable::each_column(const std::function<void(const Variable&)>& visit) const {
  if (parts.empty()) visit(*this);
  std::ranges::for_each(parts, visit);
}

std::string label_of(const Interaction& interaction) {
  std::string label;
  for (const Variable& variable : interaction) label += (label.empty() ? "" : ":") + variable.label;
  return label;
}

void TermCall::each_variable(const std::function<void(const Variable&)>& visit) const {
  each_in({inputs, grouping}, visit);
  each_in(effects.terms, visit);
  if (by) visit(*by);
  for (const TermCall& factor : factors) factor.each_variable(visit);
}

void TermCall::each_call(const std::function<void(const TermCall&)>& visit) const {
  visit(*this);
  std::ranges::for_each(factors, visit);
}

Formula Formula::parse(const std::string& text, const Strings& others) { return FormulaReader(text, others).read(); }

void Formula::parse_further(const std::string& name, const std::string& text,
                            const std::function<void(const Formula&)>& use) {
  const std::string option = "formula-" + name;
  if (text.find('~') == std::string::npos || text.find('~') != text.find_first_not_of(' '))
    refuse_option(option, "must start with ~, as in '~ x'.");
  try {
    use(parse(name + " " + text));
  } catch (const InputError& error) {
    if (error.option() != "formula") throw;
    refuse_option(option, "{}", std::string(error.what()).substr(std::string("--formula ").size()));
  }
}

void Formula::each_variable(const std::function<void(const Variable&)>& visit) const {
  each_in(fixed.terms, visit);
  for (const TermCall& call : calls) call.each_variable(visit);
}

bool Formula::has(TermCall::Kind kind) const { return std::ranges::count(calls, kind, &TermCall::kind) > 0; }

}  // namespace lgm
