#include "cli/summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "cli/comparison_summary.hpp"
#include "cli/console.hpp"
#include "cli/time_summary.hpp"

namespace lgm::cli {
namespace {

using Json = nlohmann::ordered_json;

void add_parameters(const services::ModelSummary& model, Json& json) {
  for (const auto& [name, value] : model.hyperparameters) json["hyperparameters"][name] = value;
  for (const Figure& figure : model.in_other_terms) json[figure.name] = figure.value;
  for (const CoefficientSummary& each : model.coefficients) {
    Json entry{{"name", each.name}, {"mean", each.mean}, {"sd", each.sd}, {"term", each.term}, {"kind", each.kind}};
    if (std::isfinite(each.dof)) entry["dof"] = each.dof;
    if (!std::isnan(each.lower_95)) entry.update({{"lower_95", each.lower_95}, {"upper_95", each.upper_95}});
    json["coefficients"].push_back(std::move(entry));
  }
  if (!model.posterior.empty()) {
    json.update({{"posterior_form", model.posterior},
                 {"aliased", model.aliased},
                 {"smooths", Json::array()},
                 {"variance_components", Json::array()}});
    if (model.coefficients.empty()) json["coefficients"] = Json::array();
  }
  for (const VarianceComponent& each : model.components) {
    Json entry{
        {"name", each.name}, {"estimate", each.estimate}, {"lower_95", each.lower_95}, {"upper_95", each.upper_95}};
    if (each.groups > 0) entry["groups"] = each.groups;
    json["variance_components"].push_back(std::move(entry));
  }
  for (const SmoothSummary& each : model.smooths) json["smooths"].push_back({{"name", each.name}, {"dof", each.dof}});
  if (model.topics.empty()) return;
  for (const auto& [name, count] : model.corpus_counts) json[name] = count;
  for (std::size_t k = 0; k < model.topics.size(); ++k)
    json["topics"].push_back(
        {{"topic", k + 1}, {"share", model.topics[k].share}, {"top_words", model.topics[k].top_words}});
  json["correlations"] = Json::array();
  for (const services::TopicPair& pair : model.strongest_pairs)
    json["correlations"].push_back({{"topics", {pair.first, pair.second}}, {"correlation", pair.correlation}});
}

template <class Item>
std::size_t widest_name(std::span<const Item> items, std::string_view title) {
  std::size_t width = title.size();
  for (const Item& each : items) width = std::max(width, each.name.size());
  return width;
}

void print_coefficients(std::span<const CoefficientSummary> all, Index most) {
  const auto shown = all.first(std::min(most, std::ssize(all)));
  const bool has_intervals = !std::isnan(all[0].lower_95);
  const bool has_dof =
      std::ranges::any_of(shown, [](const CoefficientSummary& each) { return std::isfinite(each.dof); });
  const std::size_t width = widest_name(shown, "coefficient");
  fmt::print("\n{:<{}} {:>13}{}{}\n", "coefficient", width, "mean",
             has_intervals ? fmt::format(" {:>13} {:>13} {:>13}", "sd", "2.5%", "97.5%") : "",
             has_dof ? "       df" : "");
  for (const auto& each : shown) {
    fmt::print("{:<{}} {:>13.6g}", printable(each.name), width, each.mean);
    if (has_intervals) fmt::print(" {:>13.6g} {:>13.6g} {:>13.6g}", each.sd, each.lower_95, each.upper_95);
    if (std::isfinite(each.dof)) fmt::print(" {:>8.3g}", each.dof);
    fmt::print("\n");
  }
  if (shown.size() < all.size()) fmt::print("... and {} more: see lgm inspect\n", all.size() - shown.size());
}

/// The hyperparameters that are in neither of a formula's two tables come last.
void print_terms(const services::ModelSummary& model) {
  const auto limit = [](double value) { return std::isnan(value) ? "-" : fmt::format("{:.4g}", value); };
  std::size_t width = widest_name(std::span(model.components), "variance component");
  if (!model.components.empty())
    fmt::print("{:<{}} {:>13} {:>11} {:>11} {:>9}\n", "variance component", width, "estimate", "2.5%", "97.5%",
               "groups");
  for (const VarianceComponent& each : model.components) {
    fmt::print("{:<{}} {:>13.6g} {:>11} {:>11}{}\n", printable(each.name), width, each.estimate, limit(each.lower_95),
               limit(each.upper_95), each.groups > 0 ? fmt::format(" {:>9}", each.groups) : "");
  }
  width = widest_name(std::span(model.smooths), "smooth");
  if (!model.smooths.empty())
    fmt::print("{}{:<{}} {:>13}\n", model.components.empty() ? "" : "\n", "smooth", width, "effective df");
  for (const SmoothSummary& each : model.smooths)
    fmt::print("{:<{}} {:>13.2f}\n", printable(each.name), width, each.dof);
  for (const auto& [name, value] : model.hyperparameters) {
    if (name.ends_with("prior_sd") || name.starts_with("asinh_")) fmt::print("{}  {:.6g}\n", name, value);
  }
}

void print_hyperparameters(const services::ModelSummary& model) {
  const std::size_t width = widest_name(std::span(model.hyperparameters), "");
  for (const auto& [name, value] : model.hyperparameters) fmt::print("{:<{}}  {:.6g}\n", printable(name), width, value);
}

void print_fit(const Record& fit) {
  if (!fit.has("scored_rows")) return;
  Strings parts;
  if (fit.has("risk_bayes")) parts.push_back(fmt::format("log loss {:.4g}", fit.number("risk_bayes")));
  if (fit.has("rmse")) parts.push_back(fmt::format("RMSE {:.4g}", fit.number("rmse")));
  if (fit.has("error_rate")) parts.push_back(fmt::format("error rate {:.1f}%", 100 * fit.number("error_rate")));
  if (fit.has("coverage_90"))
    parts.push_back(fmt::format("{:.1f}% inside their 90% intervals", 100 * fit.number("coverage_90")));
  fmt::print("predicts    {}, on {} rows\n", fmt::join(parts, ", "), printable(fit.text("scored_rows")));
}

void print_estimates(const services::ModelSummary& model, const Spec& spec, Index most_coefficients) {
  (spec.has_formula() ? print_terms : print_hyperparameters)(model);
  for (const auto& [name, value, meaning] : model.in_other_terms) {
    if (!spec.has_formula() || spec.likelihood.name != "gaussian")
      fmt::print("({} is {:.6g}: {})\n", name, value, meaning);
  }
  if (!model.coefficients.empty()) print_coefficients(model.coefficients, most_coefficients);
  if (model.posterior == "factorized")
    fmt::print(
        "\nq is factorized between the largest crossed groups. Its mean is exact, and its sds are a little small.\n");
  if (const std::string note = note_on_spread(spec); !note.empty()) fmt::print("\n{}\n", note);
}

void print_topics(const services::ModelSummary& model, const std::string& corpus) {
  fmt::print("{}\n\ntopic  share  top words\n", corpus);
  for (std::size_t k = 0; k < model.topics.size(); ++k) {
    fmt::print("{:5} {:5.1f}%  {}\n", k + 1, 100 * model.topics[k].share,
               printable(fmt::to_string(fmt::join(model.topics[k].top_words, " "))));
  }
  if (!model.strongest_pairs.empty()) fmt::print("\ntopics     correlation of their centred logits\n");
  for (const services::TopicPair& pair : model.strongest_pairs)
    fmt::print("{:3} {:3}  {:7.2f}\n", pair.first, pair.second, pair.correlation);
}

}  // namespace

std::unique_ptr<services::FittedModel> load_model(services::Context& context, const Arguments& arguments) {
  auto model = services::FittedModel::load(context.cluster, arguments["run"].text());

  if (context.cluster.is_root() && !model->provenance().warning.empty()) print_warning(model->provenance().warning);
  return model;
}

Strings Summary::warnings() const {
  Strings all = run_.warnings();
  all.insert(all.end(), model_.warnings.begin(), model_.warnings.end());
  return all;
}

Json Summary::as_json() const {
  const Run& run = run_;
  const Spec& spec = run.model.spec;
  const Point& point = run.model.point;
  const Iteration last = run.trajectory.empty() ? Iteration() : run.trajectory.back();
  const bool has_intervals = why_no_intervals(spec).empty();
  const bool has_kl = spec.objective.kind != Objective::surrogate && point.form != CovarianceForm::point;
  Json json{{"status", name_of(run.overall_status())},
            {"reason", run.reason.empty() ? Json() : Json(run.reason)},
            {"model", name_of(spec.model)},
            {"likelihood", model_.likelihood},
            {"objective_name", name_of(spec.objective.kind)},
            {"eta", spec.eta()},
            {"rows", run.rows},
            {"weights", point.size()},
            {"iteration", run.trajectory.size()},
            {"passes", last.passes},
            {"seconds", last.seconds},
            {"time", times_as_json(run)},
            {"objective", run.loss + run.regularizer},
            {"loss", run.loss},
            {"regularizer", run.regularizer},
            {"kl", has_kl ? Json(model_.topics.empty() && point.cov_factor.size() > 0 ? point.divergence()
                                                                                      : run.regularizer * spec.eta())
                          : Json()},
            {"evidence_lower_bound", run.evidence},
            {"certifiable", spec.solver.certifiable},
            {"posterior", has_intervals},
            {"note", note_on_spread(spec)},
            {"warnings", warnings()},
            {"fit", Json()}};
  if (!spec.data.test.empty()) {
    json["test"] = {{"risk_bayes", last.test.bayes}, {"risk_gibbs", last.test.gibbs}, {"risk_2a", last.test.two_a}};
  }
  for (const auto& [name, value] : run.fit.values()) {
    if (const auto* number = std::get_if<double>(value.get())) json["fit"][name] = *number;
    if (const auto* text = std::get_if<std::string>(value.get())) json["fit"][name] = *text;
  }
  if (spec.has_formula()) json["formula"] = spec.glm.formula;
  if (!spec.likelihood.formula_scale.empty()) json["formula_scale"] = spec.likelihood.formula_scale;
  if (!spec.likelihood.formula_zero.empty()) json["formula_zero"] = spec.likelihood.formula_zero;
  if (spec.model != ModelKind::ctm && run.model.schema.target().has_classes())
    json["classes"] = run.model.schema.target().levels;
  if (!std::isnan(run.evidence + model_.to_restricted_likelihood))
    json["reml"] = run.evidence + model_.to_restricted_likelihood;
  if (run.comparison) json["selection"] = comparison_as_json(*run.comparison);
  add_parameters(model_, json);
  return json;
}

void Summary::print(bool json, Index most_coefficients) const {
  if (json) return print_json(as_json());
  const Run& run = run_;
  const Spec& spec = run.model.spec;
  const Iteration last = run.trajectory.empty() ? Iteration() : run.trajectory.back();
  if (run.comparison) print_comparison(*run.comparison);
  fmt::print("{}\n", printable(fitted_->describe()));
  if (spec.has_formula()) fmt::print("formula     {}\n", printable(spec.glm.formula));
  if (!spec.likelihood.formula_scale.empty()) fmt::print("scale       {}\n", printable(spec.likelihood.formula_scale));
  if (!spec.likelihood.formula_zero.empty()) fmt::print("zero        {}\n", printable(spec.likelihood.formula_zero));
  fmt::print("status      {} after {} iterations, {:.4g} passes over {} rows\n", name_of(run.status), last.iteration,
             last.passes, run.rows);
  print_fit(run.fit);
  if (!std::isnan(run.evidence))
    fmt::print("evidence    log p(data) >= {:.10g}{}\n", run.evidence, model_.evidence_condition);
  if (!std::isnan(run.evidence + model_.to_restricted_likelihood))
    fmt::print("REML        log likelihood {:.10g}\n", run.evidence + model_.to_restricted_likelihood);
  if (spec.solver.certifiable && model_.topics.empty())
    fmt::print("rows        a tenth chose the standardisation and the hyperparameters, and the others q\n");
  fmt::print("\n");
  if (run.trajectory.empty()) return fmt::print("Nothing has been estimated yet.\n\n{}", describe_times(run));
  if (model_.topics.empty()) {
    print_estimates(model_, spec, most_coefficients);
  } else {
    print_topics(model_, fitted_->describe_data(false));
  }
  fmt::print("\nobjective   {:.10g} = loss {:.10g} + regulariser {:.6g}\n", run.loss + run.regularizer, run.loss,
             run.regularizer);
  if (!spec.data.test.empty()) {
    fmt::print("test risks  bayes {:.6g}{}, 2a {:.6g} at the last iteration\n", last.test.bayes,
               spec.has_blocks() ? "" : fmt::format(", gibbs {:.6g}", last.test.gibbs), last.test.two_a);
  }
  fmt::print("{}", describe_times(run));
}

}  // namespace lgm::cli
