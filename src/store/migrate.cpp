#include "store/migrate.hpp"

#include <nlohmann/json.hpp>
#include "core/unicode.hpp"
#include "data/schema.hpp"
#include "formula/expression.hpp"
#include "optimize/stage.hpp"
#include "spec/fields.hpp"
#include "store/migrate_glm.hpp"
#include "store/model_files.hpp"

namespace lgm {
namespace {

/// Changes the stored options of the run and of any candidates of `select`.
void change_options(Record& file, const std::function<void(nlohmann::json&)>& change) {
  nlohmann::json options = nlohmann::json::parse(file.group("provenance").text("options"));
  change(options);
  file.open_group("provenance").set("options", options.dump());
  if (!file.has("selection")) return;
  nlohmann::json candidates = nlohmann::json::parse(file.group("selection").text("candidates"));
  for (nlohmann::json& each : candidates) change(each.at("options"));
  file.open_group("selection").set("candidates", candidates.dump());
}

/// Fills in what the first files lacked, and what their optimisers cannot go on from.
void to_version_4(Record& file) {
  change_options(file, [](nlohmann::json& options) { options.emplace("document_covariance", "full"); });
  const Spec spec = spec_from_json(file.group("provenance").text("options"));
  Record& trajectory = file.open_group("trajectory");
  const Index iterations = trajectory.vector("iteration").size();
  if (!trajectory.has("validation_risk_bayes"))
    trajectory.set_vector("validation_risk_bayes", Vector::Constant(iterations, kNaN));
  if (!file.group("provenance").has("model_files"))
    file.open_group("provenance").set("model_files", ModelFiles(spec).to_json());

  Record& optimizer = file.open_group("optimizer");
  if (!optimizer.has("state")) return;
  if (!optimizer.has("plan")) optimizer.open_group("plan");
  if (!reads_corpus(spec)) return;
  // LDA had no spare topics and another state. So it starts again, from the saved topics if it had learned any.
  if (iterations > 0) {
    nlohmann::json options = nlohmann::json::parse(file.group("provenance").text("options"));
    options["follows_candidate"] = true;
    file.open_group("provenance").set("options", options.dump());
  }
  if (!optimizer.group("state").group("memory").has("lda_counts")) return;
  optimizer.open_group("state").set_group("memory", {});
  optimizer.set("stage", Index{0}).set("stage_has_started", Index{0}).set_group("plan", {}).erase("unrecorded");
}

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
  change_options(file, [](nlohmann::json& options) {
    options["reading"]["keep_all_rows"] = true;
    for (const char* name : {"formula", "formula_scale", "formula_zero"}) {
      std::string formula = with_bytes_restored(options.value(name, ""));
      quote_references_in(formula);
      options[name] = with_bytes_as_characters(formula);
    }
  });
  if (file.has("schema")) {
    Schema schema = Schema::load(file.group("schema"));
    for (Column& column : schema.columns) {
      column.has_raw_durations = true;
      if (column.least == column.most)  // The first release stored no range.
        std::tie(column.least, column.most) = std::pair(column.mean - 2 * column.sd, column.mean + 2 * column.sd);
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

void rename_members(Record& record) {
  constexpr std::array kNames{std::pair("family", "form"),
                              std::pair("root", "cov_factor"),
                              std::pair("walker", "latest"),
                              std::pair("lda_ahead", "lda_extrapolated"),
                              std::pair("root_first", "factor_first"),
                              std::pair("root_second", "factor_second")};
  for (const auto& [old, now] : kNames) {
    if (record.values().contains(old)) record.set(now, *record.values().at(old));
    if (record.groups().contains(old)) record.set_group(now, record.group(old));
    record.erase(old);
  }
  for (const auto& [name, group] : record.groups()) rename_members(record.open_group(name));
}

void to_version_6(Record& file) {
  change_options(file, [](nlohmann::json& options) {
    options["has_standardized_prior"] = options.value("formula", "").empty() && !options.value("prior", "").empty();
  });
  if (file.has("is_request")) return;
  Record& optimizer = file.open_group("optimizer");
  rename_members(optimizer);
  using enum Method;
  constexpr std::array kMethods{natural_gradient,
                                lbfgs,
                                newton,
                                profiled,
                                minibatch_warm_up,
                                minibatch,
                                early_stopping,
                                lda,
                                documents_at_start,
                                topics_validated,
                                topics_on_all,
                                documents_at_end,
                                newton,
                                eta_search,
                                exact_evidence,
                                lda_with_spares};
  for (Index k = 0; optimizer.has("plan") && optimizer.group("plan").has(std::to_string(k)); ++k) {
    Record& stage = optimizer.open_group("plan").open_group(std::to_string(k));
    stage.set("method", static_cast<Index>(kMethods.at(stage.integer("method"))));
  }
  const bool is_glm = spec_from_json(file.group("provenance").text("options")).model == ModelKind::glm;
  // No optimiser has this version, so the present stage starts again from the saved model.
  if (is_glm && migrate_glm(file)) optimizer.set("version", Index{0});
}

/// A factorized q still predicts. One that was stopped goes on by solves.
void to_version_7(Record& file) {
  change_options(file, [](nlohmann::json& options) {
    if (options.value("posterior", "") == "factorized") options["posterior"] = "solves";
  });
}

/// ar1() had a weight for every whole number in each group's span.
void list_times(Record& term) {
  std::vector<double> times;
  std::vector<Index> starts{0};
  for (Index group = 0; const double length : term.vector("lengths")) {
    for (Index step = 0; step < static_cast<Index>(length); ++step)
      times.push_back(term.vector("first_times")[group] + static_cast<double>(step));
    starts.push_back(std::ssize(times));
    ++group;
  }
  term.set_vector("times", as_vector(times)).set_indices("starts", starts).set("gap", 1.0);
  term.set("tolerance", 1e-4).set("is_regular", Index{1});
  for (const char* name : {"first_times", "lengths"}) term.erase(name);
}

/// field() had one scale, on an even lattice whose every node had a whole cell around it.
void list_cells(Record& term) {
  const auto [wide, high] = std::pair(term.integer("wide"), term.integer("high"));
  Array cells{Matrix::Zero((wide - 1) * (high - 1), 3), {"", ""}, true};
  for (Index k = 0; k < cells.values.rows(); ++k) {
    const auto [i, j] = std::div(k, high - 1);
    cells.values.row(k) << 0, static_cast<double>(i), static_cast<double>(j);
  }
  term.set_vector("spacing", Vector::Constant(2, term.number("spacing")))
      .set("snap", 0.0)
      .set("cells", std::move(cells));
  term.set("extent", static_cast<double>(std::max(wide, high))).set("theta_size", Index{2}).set("is_padded", Index{1});
  for (const char* name : {"wide", "high"}) term.erase(name);
}

void to_version_8(Record& record) {
  if (record.has("first_times") && record.has("lengths")) list_times(record);
  if (record.has("wide") && record.has("high")) list_cells(record);
  for (const auto& [name, group] : record.groups()) to_version_8(record.open_group(name));
}

}  // namespace

void migrate(Record& file, Index version) {
  if (version < 8) to_version_8(file);  // The other steps make the terms.
  if (version < 7) to_version_7(file);  // The other steps read the options.
  if (version < 4) to_version_4(file);
  if (version < 5) to_version_5(file);
  if (version < 6) to_version_6(file);
  if (version < 11 && file.has("model") && file.group("model").has("structure") &&
      file.group("model").group("structure").has("moments"))
    store_spread(file);
}

}  // namespace lgm
