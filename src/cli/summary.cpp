#include "cli/summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "cli/comparison_summary.hpp"
#include "cli/console.hpp"
#include "cli/time_summary.hpp"
#include "cli/topic_summary.hpp"

namespace lgm::cli {
namespace {

using Json = nlohmann::ordered_json;
constexpr double kNormal975 = 1.959963984540054;

std::string note_on_evidence(const Options& options) {
  if (options.model == "ctm") return ", given the topics, mu and Sigma";
  if (options.model == "glm" || options.objective == "elbo") return "";
  return fmt::format(", if the {} are independent given the inducing values",
                     options.objective == "joint" ? "blocks" : "rows");
}

void add_latent_model(const Model& model, const Point& point, Json& json) {
  const bool has_intervals = why_no_intervals(model.options()).empty();
  for (const auto& [name, value] : model.hyperparameters(point)) json["hyperparameters"][name] = value;
  if (const auto found = model.coefficients(point)) {
    Json& list = json["coefficients"];
    for (Index j = 0; j < found->mean.size(); ++j) {
      list.push_back({{"name", found->names[j]}, {"mean", found->mean[j]}, {"sd", found->sd[j]}});
      if (!has_intervals) continue;
      list.back()["lower_95"] = found->mean[j] - kNormal975 * found->sd[j];
      list.back()["upper_95"] = found->mean[j] + kNormal975 * found->sd[j];
    }
  }
}

void print_coefficients(const Coefficients& coefficients, bool has_intervals, Index most) {
  const Index shown = std::min(most, coefficients.mean.size());
  std::size_t width = 11;
  for (Index j = 0; j < shown; ++j) width = std::max(width, coefficients.names[j].size());
  fmt::print("\n{:<{}} {:>13}{}\n", "coefficient", width, "mean",
             has_intervals ? fmt::format(" {:>13} {:>13} {:>13}", "sd", "2.5%", "97.5%") : "");
  for (Index j = 0; j < shown; ++j) {
    const double mean = coefficients.mean[j];
    const double sd = coefficients.sd[j];
    fmt::print("{:<{}} {:>13.6g}", printable(coefficients.names[j]), width, mean);
    if (has_intervals) fmt::print(" {:>13.6g} {:>13.6g} {:>13.6g}", sd, mean - kNormal975 * sd, mean + kNormal975 * sd);
    fmt::print("\n");
  }
  if (shown < coefficients.mean.size())
    fmt::print("... and {} more: see lgm inspect\n", coefficients.mean.size() - shown);
}

}  // namespace

std::string describe_model(const Fitted& fitted) {
  const Options& options = fitted.options;
  if (options.model == "ctm")
    return fmt::format("correlated topic model with {} topics, objective {}", options.topics, options.objective);
  return fmt::format("{}, {} likelihood, objective {}",
                     options.model == "gp"
                         ? fmt::format("GP with {} inducing inputs, kernel {}", fitted.point.size(), options.kernel)
                         : fmt::format("GLM with {} coefficients", fitted.point.size()),
                     options.likelihood, options.objective);
}

std::string describe_data(const Run& run, bool is_streamed) {
  if (run.fitted.options.model == "ctm") return describe_corpus(run.fitted);
  const Column& target = run.fitted.schema.target();
  return fmt::format("{} rows{}; target {}{}\n{}", run.rows, is_streamed ? ", streamed from disk" : "", target.name,
                     target.levels.empty() ? "" : fmt::format(", whose positive class is '{}'", target.levels[1]),
                     describe_features(run.fitted.schema, "feature"));
}

std::string describe_features(const Schema& schema, const std::string& noun) {
  constexpr std::size_t kMostFeaturesListed = 30;
  Strings parts;
  for (const Index c : schema.features()) {
    const Column& column = schema.columns[c];
    parts.push_back(column.name);
    if (column.domain == Domain::time) parts.back() += " (a time, in days)";
    if (column.has_levels())
      parts.back() += fmt::format(" ({} {})", column.levels.size(), column.random ? "random intercepts" : "categories");
  }
  const Numbered& numbered = schema.numbered;
  const Index count = std::ssize(parts) + numbered.sparse_count();
  if (parts.size() > kMostFeaturesListed) {
    parts.resize(kMostFeaturesListed);
    parts.emplace_back("...");
  }
  if (numbered.is_sparse)
    parts.push_back(fmt::format("x{} to x{} (sparse, and not standardised)", numbered.first, numbered.end - 1));
  if (count == 0) return fmt::format("no {}s", noun);
  return fmt::format("{} {}{}: {}", count, noun, count == 1 ? "" : "s", fmt::join(parts, ", "));
}

FittedFile read_model(Cluster& cluster, const std::string& path) {
  FittedFile file = read_fitted(cluster, path);
  if (cluster.is_root() && !file.doubt.empty()) print_warning(file.doubt);
  return file;
}

Summary::Summary(const Run& run) : run_(run) {
  const Fitted& fitted = run.fitted;
  if (fitted.options.model != "ctm") model_ = std::make_unique<Model>(fitted.options, fitted.schema, fitted.structure);
}

Strings Summary::warnings() const {
  Strings all = run_.warnings();
  if (model_)
    std::ranges::move(model_->latent().warnings(model_->latent_point(run_.fitted.point)), std::back_inserter(all));
  return all;
}

Json Summary::as_json() const {
  const Run& run = run_;
  const Options& options = run.fitted.options;
  const Point& point = run.fitted.point;
  const Iteration last = run.trajectory.empty() ? Iteration() : run.trajectory.back();
  const bool has_intervals = why_no_intervals(options).empty();
  const bool has_kl = options.objective != "surrogate" && point.family != Family::point;
  Json json{{"status", status_name(run.overall_status())},
            {"reason", run.reason.empty() ? Json() : Json(run.reason)},
            {"model", options.model},
            {"likelihood", model_ ? options.likelihood : "multinomial"},
            {"objective_name", options.objective},
            {"eta", options.eta},
            {"rows", run.rows},
            {"weights", point.size()},
            {"iteration", run.trajectory.size()},
            {"passes", last.passes},
            {"seconds", last.seconds},
            {"time", times_as_json(run)},
            {"objective", run.loss + run.regularizer},
            {"loss", run.loss},
            {"regularizer", run.regularizer},
            {"kl", has_kl ? Json(model_ ? point.divergence() : run.regularizer * options.eta) : Json()},
            {"evidence_lower_bound", run.evidence},
            {"certifiable", options.certifiable},
            {"posterior", has_intervals},
            {"note", note_on_spread(options)},
            {"warnings", warnings()}};
  if (!options.test.empty()) {
    json["test"] = {{"risk_bayes", last.test.bayes}, {"risk_gibbs", last.test.gibbs}, {"risk_2a", last.test.two_a}};
  }
  if (run.comparison) json["selection"] = comparison_as_json(*run.comparison);
  model_ ? add_latent_model(*model_, point, json) : add_topics(run.fitted, json);
  return json;
}

void Summary::print(bool json, Index most_coefficients) const {
  if (json) return print_json(as_json());
  const Run& run = run_;
  const Options& options = run.fitted.options;
  const Iteration last = run.trajectory.empty() ? Iteration() : run.trajectory.back();
  if (run.comparison) print_comparison(*run.comparison);
  fmt::print("{}\n", printable(describe_model(run.fitted)));
  fmt::print("status      {} after {} iterations, {:.4g} passes over {} rows\n{}", status_name(run.status),
             last.iteration, last.passes, run.rows, describe_times(run));
  if (!run.trajectory.empty())
    fmt::print("objective   {:.10g} = loss {:.10g} + regulariser {:.6g}\n", run.loss + run.regularizer, run.loss,
               run.regularizer);
  if (!std::isnan(run.evidence))
    fmt::print("evidence    log p(data) >= {:.10g}{}\n", run.evidence, note_on_evidence(options));
  if (options.certifiable && model_)
    fmt::print("rows        a tenth chose the standardisation and the hyperparameters, and the others q\n");
  if (!options.test.empty()) {
    fmt::print("test risks  bayes {:.6g}, gibbs {:.6g}, 2a {:.6g} at the last iteration\n", last.test.bayes,
               last.test.gibbs, last.test.two_a);
  }
  fmt::print("\n");
  if (!model_) return print_topics(run.fitted);
  const std::vector<Hyperparameter> hyperparameters = model_->hyperparameters(run.fitted.point);
  std::size_t width = 0;
  for (const Hyperparameter& each : hyperparameters) width = std::max(width, each.name.size());
  for (const auto& [name, value] : hyperparameters) fmt::print("{:<{}}  {:.6g}\n", printable(name), width, value);
  if (const auto found = model_->coefficients(run.fitted.point)) {
    print_coefficients(*found, why_no_intervals(options).empty(), most_coefficients);
  }
  if (const std::string note = note_on_spread(options); !note.empty()) fmt::print("\n{}\n", note);
}

}  // namespace lgm::cli
