#include "presentation/summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "core/plural.hpp"
#include "presentation/comparison_summary.hpp"
#include "presentation/text.hpp"
#include "presentation/time_summary.hpp"
#include "services/inspect.hpp"
#include "spec/posterior_notes.hpp"

namespace lgm::presentation {
namespace {

using Json = nlohmann::ordered_json;

Json symmetric_as_json(const Matrix& matrix) {
  Json rows = Json::array();
  for (const auto& column : matrix.colwise()) rows.push_back(std::vector<double>(column.begin(), column.end()));
  return rows;
}

void add_parameters(const services::ModelSummary& model, Json& json) {
  for (const auto& [name, value] : model.hyperparameters) json["hyperparameters"][name] = value;
  for (const Figure& figure : model.in_other_terms) json[figure.name] = figure.value;
  for (const CoefficientSummary& each : model.coefficients) {
    Json entry{{"name", each.name}, {"mean", each.mean}, {"sd", each.sd}, {"term", each.term}, {"kind", each.kind}};
    if (std::isfinite(each.dof)) entry["dof"] = each.dof;
    if (!each.level.empty()) entry.update({{"level", each.level}, {"effect", each.effect}});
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
  for (const TermDescription& each : model.descriptions) json["term_descriptions"][each.term] = each.text;
  if (model.topics.empty()) return;
  for (const auto& [name, count] : model.corpus_counts) json[name] = count;
  for (const services::TopicSummary& topic : model.topics) {
    Json exemplars = Json::array();
    for (const Exemplar& each : topic.exemplars)
      exemplars.push_back(
          {{"document", each.document}, {"share", each.share}, {"id", each.id}, {"excerpt", each.excerpt}});
    json["topics"].push_back({{"topic", &topic - model.topics.data() + 1},
                              {"share", topic.share},
                              {"top_words", topic.top_words},
                              {"frex_words", topic.frex_words},
                              {"coherence", topic.coherence},
                              {"exclusivity", topic.exclusivity},
                              {"exemplars", exemplars}});
  }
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

void write_coefficients(Text& out, std::span<const CoefficientSummary> all, Index most) {
  const auto shown = all.first(std::min(most, std::ssize(all)));
  const bool has_intervals = !std::isnan(all[0].lower_95);
  const bool has_dof =
      std::ranges::any_of(shown, [](const CoefficientSummary& each) { return std::isfinite(each.dof); });
  const std::size_t width = widest_name(shown, "coefficient");
  out.add("\n{:<{}} {:>13}{}{}\n", "coefficient", width, "mean",
          has_intervals ? fmt::format(" {:>13} {:>13} {:>13}", "sd", "2.5%", "97.5%") : "", has_dof ? "       df" : "");
  for (const auto& each : shown) {
    out.add("{:<{}} {:>13.6g}", printable(each.name), width, each.mean);
    if (has_intervals) out.add(" {:>13.6g} {:>13.6g} {:>13.6g}", each.sd, each.lower_95, each.upper_95);
    if (std::isfinite(each.dof)) out.add(" {:>8.3g}", each.dof);
    out.add("\n");
  }
  if (shown.size() < all.size()) out.add("... and {} more: see lgm inspect\n", all.size() - shown.size());
}

void write_terms(Text& out, const services::ModelSummary& model) {
  const auto limit = [](double value) { return std::isnan(value) ? "-" : fmt::format("{:.4g}", value); };
  std::size_t width = widest_name(std::span(model.components), "variance component");
  if (!model.components.empty())
    out.add("{:<{}} {:>13} {:>11} {:>11} {:>9}\n", "variance component", width, "estimate", "2.5%", "97.5%", "groups");
  for (const VarianceComponent& each : model.components) {
    out.add("{:<{}} {:>13.6g} {:>11} {:>11}{}\n", printable(each.name), width, each.estimate, limit(each.lower_95),
            limit(each.upper_95), each.groups > 0 ? fmt::format(" {:>9}", each.groups) : "");
  }
  width = widest_name(std::span(model.smooths), "smooth");
  if (!model.smooths.empty())
    out.add("{}{:<{}} {:>13}\n", model.components.empty() ? "" : "\n", "smooth", width, "effective df");
  for (const SmoothSummary& each : model.smooths) out.add("{:<{}} {:>13.2f}\n", printable(each.name), width, each.dof);
  if (!model.descriptions.empty()) out.add("\n");
  for (const TermDescription& each : model.descriptions) out.add("{} has {}.\n", printable(each.term), each.text);
}

void write_hyperparameters(Text& out, const services::ModelSummary& model) {
  const std::size_t width = widest_name(std::span(model.hyperparameters), "");
  for (const auto& [name, value] : model.hyperparameters) out.add("{:<{}}  {:.6g}\n", printable(name), width, value);
}

void write_fit(Text& out, const Record& fit) {
  if (!fit.has("scored_rows")) return;
  Strings parts;
  if (fit.has("risk_bayes")) parts.push_back(fmt::format("log loss {:.4g}", fit.number("risk_bayes")));
  if (fit.has("rmse")) parts.push_back(fmt::format("RMSE {:.4g}", fit.number("rmse")));
  if (fit.has("error_rate")) parts.push_back(fmt::format("error rate {:.1f}%", 100 * fit.number("error_rate")));
  if (fit.has("coverage_90"))
    parts.push_back(fmt::format("{:.1f}% inside their 90% intervals", 100 * fit.number("coverage_90")));
  out.add("predicts    {}, on {} rows\n", fmt::join(parts, ", "), printable(fit.text("scored_rows")));
}

void write_estimates(Text& out, const services::ModelSummary& model, const Spec& spec, Index most_coefficients) {
  if (!spec.has_formula()) write_hyperparameters(out, model);
  const bool has_groups =
      std::ranges::any_of(model.components, [](const VarianceComponent& each) { return each.groups > 0; });
  if (!spec.has_formula() && has_groups) out.add("\n");
  if (spec.has_formula() || has_groups) write_terms(out, model);
  for (const auto& [name, value] : model.hyperparameters) {
    if (spec.has_formula() && (name.ends_with("prior_sd") || name.starts_with("asinh_")))
      out.add("{}  {:.6g}\n", name, value);
  }
  for (const auto& [name, value, meaning] : model.in_other_terms) {
    if (!spec.has_formula() || spec.likelihood.name != "gaussian")
      out.add("({} is {:.6g}: {})\n", name, value, meaning);
  }
  if (!model.coefficients.empty()) write_coefficients(out, model.coefficients, most_coefficients);
  if (model.posterior == "factorized")
    out.add("\nThis run took its largest crossed groups to be independent, which can bias their sds. Fit it again.\n");
  if (const std::string note = note_on_spread(spec); !note.empty()) out.add("\n{}\n", note);
}

void write_topics(Text& out, const services::ModelSummary& model, const std::string& corpus) {
  out.add("{}\n\ntopic  share  coherence  exclusivity  top words, FREX words and a typical document\n", corpus);
  const auto listed = [](const Strings& words) { return printable(fmt::to_string(fmt::join(words, " "))); };
  for (const services::TopicSummary& topic : model.topics) {
    out.add("{:5} {:5.1f}%  {:>9}  {:11.2f}  {}\n", &topic - model.topics.data() + 1, 100 * topic.share,
            std::isnan(topic.coherence) ? "-" : fmt::format("{:.3f}", topic.coherence), topic.exclusivity,
            listed(topic.top_words));
    out.add("{:>36}  {}\n", "FREX", listed(topic.frex_words));
    if (topic.exemplars.empty()) continue;
    const Exemplar& best = topic.exemplars[0];
    out.add("{:>36}  {:.0f}%{}{:.80}\n",
            best.id.empty() ? fmt::format("document {}", best.document) : printable(best.id), 100 * best.share,
            best.excerpt.empty() ? "" : ": ", printable(best.excerpt));
  }
  if (!model.strongest_pairs.empty()) out.add("\ntopics     correlation of their centred logits\n");
  for (const services::TopicPair& pair : model.strongest_pairs)
    out.add("{:3} {:3}  {:7.2f}\n", pair.first, pair.second, pair.correlation);
}

}  // namespace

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
  const bool has_intervals = has_posterior(spec);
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
  if (spec.glm.maximizes_likelihood) json["maximum_likelihood"] = true;
  if (const std::optional<Index> column = run.model.schema.find_clusters())
    json["cluster"] = {{"column", spec.glm.cluster}, {"clusters", run.model.schema.columns[*column].levels.size()}};
  if (run.comparison) json["selection"] = comparison_as_json(*run.comparison);
  add_parameters(model_, json);
  return json;
}

Json Summary::covariance() const { return symmetric_as_json(model_.covariance); }

Json Summary::covariance_slopes() const {
  const CovarianceSlopes found = services::covariance_slopes(*fitted_);
  Json json{{"covariance", symmetric_as_json(found.covariance)}, {"slopes", Json::array()}};
  for (const Matrix& slope : found.slopes) json["slopes"].push_back(symmetric_as_json(slope));
  return json;
}

std::string Summary::as_text(Index most_coefficients) const {
  Text out;
  const Run& run = run_;
  const Spec& spec = run.model.spec;
  const Iteration last = run.trajectory.empty() ? Iteration() : run.trajectory.back();
  if (run.comparison) write_comparison(out, *run.comparison);
  out.add("{}\n", printable(fitted_->describe()));
  if (spec.has_formula()) out.add("formula     {}\n", printable(spec.glm.formula));
  if (!spec.likelihood.formula_scale.empty()) out.add("scale       {}\n", printable(spec.likelihood.formula_scale));
  if (!spec.likelihood.formula_zero.empty()) out.add("zero        {}\n", printable(spec.likelihood.formula_zero));
  if (spec.glm.maximizes_likelihood) out.add("estimates   by maximum likelihood\n");
  if (const std::optional<Index> column = run.model.schema.find_clusters())
    out.add("errors      robust within {} of {}\n",
            count_of(run.model.schema.columns[*column].levels.size(), "cluster"), printable(spec.glm.cluster));
  out.add("status      {} after {}, {:.4g} pass{} over {}\n", name_of(run.status),
          count_of(static_cast<Index>(last.iteration), "iteration"), last.passes, last.passes == 1 ? "" : "es",
          count_of(run.rows, "row"));
  write_fit(out, run.fit);
  if (!std::isnan(run.evidence))
    out.add("evidence    log p(data) >= {:.10g}{}\n", run.evidence, model_.evidence_condition);
  if (!std::isnan(run.evidence + model_.to_restricted_likelihood))
    out.add("REML        log likelihood {:.10g}\n", run.evidence + model_.to_restricted_likelihood);
  if (spec.solver.certifiable && model_.topics.empty())
    out.add("rows        a tenth chose the standardisation and the hyperparameters, and the others q\n");
  out.add("\n");
  if (run.trajectory.empty()) return out.content + "Nothing has been estimated yet.\n\n" + describe_times(run);
  if (model_.topics.empty()) {
    write_estimates(out, model_, spec, most_coefficients);
  } else {
    write_topics(out, model_, fitted_->describe_data(false));
  }
  out.add("\nobjective   {:.10g} = loss {:.10g} + regulariser {:.6g}\n", run.loss + run.regularizer, run.loss,
          run.regularizer);
  if (!spec.data.test.empty()) {
    out.add("test risks  bayes {:.6g}{}, 2a {:.6g} at the last iteration\n", last.test.bayes,
            spec.has_blocks() ? "" : fmt::format(", gibbs {:.6g}", last.test.gibbs), last.test.two_a);
  }
  return out.content + describe_times(run);
}

}  // namespace lgm::presentation
