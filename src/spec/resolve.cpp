#include "spec/resolve.hpp"

#include <bit>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/spec.hpp"
#include "data/formula_columns.hpp"
#include "formula/formula.hpp"
#include "model/gp/kernel_expression.hpp"

namespace lgm {
namespace {

bool is_changed(const SpecField& field, const Arguments& arguments, const Spec& spec) {
  if (!arguments.has(field.option.name)) return false;
  Spec changed = spec;
  field.member.parse(changed, arguments[field.option.name]);
  return changed != spec;
}

bool may_change_on_resume(const SpecField& field) {
  return field.key.starts_with("/reading/") ||
         contains({"data", "test", "metadata", "test-metadata", "max-iterations"}, field.option.name);
}

Spec inherit(Spec earlier, const Arguments& arguments) {
  for (const SpecField& field : spec_fields()) {
    if (field.under_init == UnderInit::reset) field.member.set(earlier, field.member.get(Spec()));
    if (field.under_init == UnderInit::reset || field.under_init == UnderInit::inherited) continue;
    if (!is_changed(field, arguments, earlier)) continue;
    if (field.option.name == "prior-sd" && arguments["prior-sd"].text() == "auto") continue;
    refuse_option(field.option.name, "differs from that of {}, but --init keeps that run's {}.",
                  arguments["init"].text(),
                  field.under_init == UnderInit::kept ? "columns and model" : "values as the starting point");
  }
  return earlier;
}

/// Sets the members that a formula stands for.
void apply_formula(Spec& spec, const Arguments& arguments) {
  for (const auto& [name, advice] : {std::pair("target", "before the ~"),
                                     {"features", "after the ~"},
                                     {"random", "as (1 | g)"},
                                     {"offset", "as offset(x)"},
                                     {"trials", "as cbind(successes, trials - successes)"},
                                     {"no-intercept", "as + 0"}}) {
    if (arguments.has(name)) refuse_option(name, "cannot be given with --formula. Write it there, {}.", advice);
  }
  if (!spec.solver.init.empty()) return;
  const Formula formula = Formula::parse(spec.glm.formula);
  if (formula.target.kind == Expression::Kind::number)
    refuse_formula(formula.text, formula.target.position, "needs a column here.");
  spec.data.target = formula.target.label();
  if (formula.trials) spec.data.trials = formula.trials->label();
  if (formula.event && arguments.has("event")) refuse_option("event", "cannot be given with Surv() in --formula.");
  if (formula.event) spec.data.event = formula.event->label();
  if (formula.offset) spec.data.offset = formula.offset->label();
  spec.intercept = formula.fixed.intercept;
  const auto add_graphs = [&](const std::string& /*name*/, const Formula& of) {
    for (const TermCall& call : of.calls) {
      call.each_call([&](const TermCall& each) {
        if (!each.graph.empty()) spec.glm.graphs.push_back(each.graph);
      });
    }
  };
  add_graphs("", formula);
  each_further_formula(spec, add_graphs);
}

}  // namespace

Spec resolve(const Arguments& arguments, const std::optional<Spec>& earlier) {
  Spec spec = with_arguments(earlier ? inherit(*earlier, arguments) : Spec(), arguments);
  if (reads_corpus(spec) && !arguments.has("objective")) spec.objective.kind = Objective::collapsed;
  if (spec.model == ModelKind::glm && (spec.has_formula() || arguments.has("formula"))) apply_formula(spec, arguments);
  if (spec.model == ModelKind::glm) {
    spec.glm.picks_prior = !earlier && !arguments.has("prior-sd");
    spec.glm.picks_intercept = spec.glm.picks_prior && !arguments.has("intercept-sd");
    spec.glm.has_wide_prior = spec.glm.has_wide_prior && !spec.glm.learn_prior_sd;
  }
  if (earlier && arguments.has("text") != arguments.has("lines")) {
    if (!earlier->ctm.text.is_given()) refuse_option("init", "names a run that was not fitted to raw text.");
    spec.ctm.text.is_in_lines = arguments.has("lines");
    if (spec.ctm.text.is_in_lines) spec.ctm.text.column.clear();
  }
  validate(spec, arguments);
  if (spec.model == ModelKind::gp) {
    GpSpec& gp = spec.gp;
    gp.picks_inducing = (!earlier || gp.picks_inducing) && !arguments.has("inducing") && gp.inducing_init == "kmeans";
    gp.picks_jitter = (!earlier || gp.picks_jitter) && !arguments.has("jitter");
    gp.resizes = earlier && arguments.has("inducing") && gp.inducing != earlier->gp.inducing;
  }
  // A kernel that names its columns also says which are features.
  if (spec.model == ModelKind::gp && spec.data.features.empty())
    spec.data.features = KernelExpression(spec.gp.kernel).columns();
  return spec;
}

void resolve_for_rows(Spec& spec, Index rows) {
  // `joint` is exact up to the first number of rows, and beyond it takes blocks of the second.
  constexpr Index kExactJointRows = 2048;
  constexpr Index kJointBlockRows = 512;
  ObjectiveSpec& objective = spec.objective;
  if (!objective.eta)
    objective.eta = objective.kind == Objective::surrogate ? 1 / std::sqrt(static_cast<double>(rows)) : 1;
  if (objective.kind == Objective::joint && spec.model == ModelKind::gp && !objective.block_rows)
    objective.block_rows = rows <= kExactJointRows ? rows : kJointBlockRows;
  // More rows leave less variance in the logits, which then need fewer points.
  if (spec.is_categorical() && spec.model == ModelKind::glm && !spec.solver.points)
    spec.solver.points = static_cast<Index>(std::bit_floor<std::size_t>(std::clamp<Index>((1 << 20) / rows, 64, 4096)));
}

void amend_for_resume(Spec& stored, const Arguments& arguments) {
  for (const SpecField& field : spec_fields()) {
    if (may_change_on_resume(field) && arguments.has(field.option.name))
      field.member.parse(stored, arguments[field.option.name]);
  }
  validate_scope(stored, arguments);
}

bool agree_in(const Arguments& arguments, const Spec& one, const Spec& other) {
  return std::ranges::all_of(spec_fields(), [&](const SpecField& field) {
    return may_change_on_resume(field) || !arguments.has(field.option.name) ||
           field.member.get(one) == field.member.get(other);
  });
}

void require_same_spec(const Spec& stored, const Arguments& arguments, const std::string& path) {
  for (const SpecField& field : spec_fields()) {
    if (may_change_on_resume(field) || !is_changed(field, arguments, stored)) continue;
    refuse_option(field.option.name,
                  "differs from that of the run in {}, so --resume cannot continue it.\n"
                  "Choose another --out, or start again with --force.",
                  path);
  }
}

}  // namespace lgm
