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
  for (const services::CoefficientSummary& each : model.coefficients) {
    Json entry{{"name", each.name}, {"mean", each.mean}, {"sd", each.sd}};
    if (!std::isnan(each.lower_95)) entry.update({{"lower_95", each.lower_95}, {"upper_95", each.upper_95}});
    json["coefficients"].push_back(std::move(entry));
  }
  if (model.topics.empty()) return;
  for (const auto& [name, count] : model.corpus_counts) json[name] = count;
  for (std::size_t k = 0; k < model.topics.size(); ++k)
    json["topics"].push_back(
        {{"topic", k + 1}, {"share", model.topics[k].share}, {"top_words", model.topics[k].top_words}});
  json["correlations"] = Json::array();
  for (const services::TopicPair& pair : model.strongest_pairs)
    json["correlations"].push_back({{"topics", {pair.first, pair.second}}, {"correlation", pair.correlation}});
}

void print_coefficients(std::span<const services::CoefficientSummary> all, Index most) {
  const auto shown = all.first(std::min(most, std::ssize(all)));
  const bool has_intervals = !std::isnan(all[0].lower_95);
  std::size_t width = 11;
  for (const auto& each : shown) width = std::max(width, each.name.size());
  fmt::print("\n{:<{}} {:>13}{}\n", "coefficient", width, "mean",
             has_intervals ? fmt::format(" {:>13} {:>13} {:>13}", "sd", "2.5%", "97.5%") : "");
  for (const auto& each : shown) {
    fmt::print("{:<{}} {:>13.6g}", printable(each.name), width, each.mean);
    if (has_intervals) fmt::print(" {:>13.6g} {:>13.6g} {:>13.6g}", each.sd, each.lower_95, each.upper_95);
    fmt::print("\n");
  }
  if (shown.size() < all.size()) fmt::print("... and {} more: see lgm inspect\n", all.size() - shown.size());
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
  std::ignore = arguments["data"];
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
            {"kl", has_kl ? Json(model_.topics.empty() ? point.divergence() : run.regularizer * spec.eta()) : Json()},
            {"evidence_lower_bound", run.evidence},
            {"certifiable", spec.solver.certifiable},
            {"posterior", has_intervals},
            {"note", note_on_spread(spec)},
            {"warnings", warnings()}};
  if (!spec.data.test.empty()) {
    json["test"] = {{"risk_bayes", last.test.bayes}, {"risk_gibbs", last.test.gibbs}, {"risk_2a", last.test.two_a}};
  }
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
  fmt::print("status      {} after {} iterations, {:.4g} passes over {} rows\n{}", name_of(run.status), last.iteration,
             last.passes, run.rows, describe_times(run));
  if (!run.trajectory.empty())
    fmt::print("objective   {:.10g} = loss {:.10g} + regulariser {:.6g}\n", run.loss + run.regularizer, run.loss,
               run.regularizer);
  if (!std::isnan(run.evidence))
    fmt::print("evidence    log p(data) >= {:.10g}{}\n", run.evidence, model_.evidence_condition);
  if (spec.solver.certifiable && model_.topics.empty())
    fmt::print("rows        a tenth chose the standardisation and the hyperparameters, and the others q\n");
  if (!spec.data.test.empty()) {
    fmt::print("test risks  bayes {:.6g}, gibbs {:.6g}, 2a {:.6g} at the last iteration\n", last.test.bayes,
               last.test.gibbs, last.test.two_a);
  }
  fmt::print("\n");
  if (!model_.topics.empty()) return print_topics(model_, fitted_->describe_data(false));
  std::size_t width = 0;
  for (const Hyperparameter& each : model_.hyperparameters) width = std::max(width, each.name.size());
  for (const auto& [name, value] : model_.hyperparameters)
    fmt::print("{:<{}}  {:.6g}\n", printable(name), width, value);
  if (!model_.coefficients.empty()) print_coefficients(model_.coefficients, most_coefficients);
  if (const std::string note = note_on_spread(spec); !note.empty()) fmt::print("\n{}\n", note);
}

}  // namespace lgm::cli
