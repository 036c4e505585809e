#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "core/error.hpp"
#include "services/checks.hpp"

namespace lgm::cli {
namespace {

void print_report(const services::Report& report, bool json) {
  for (const std::string& warning : report.warnings) print_warning(warning);
  nlohmann::ordered_json object;
  for (const auto& [name, count] : report.counts) {
    object[name] = count;
    if (!json) fmt::print("{:<23}{}\n", name, count);
  }
  for (const auto& [name, value, meaning] : report.figures) {
    object[name] = value;
    if (!json) fmt::print("{:<23}{:<12.6g}{}\n", name, value, meaning);
  }
  if (json) print_json(object);
}

services::Report report_for(services::Context& context, const Arguments& arguments) {
  const bool wants_loo = arguments.has("loo");
  const bool wants_shape = arguments.has("pareto-k");
  if (wants_loo && wants_shape) refuse_option("loo", "and --pareto-k are separate checks: choose one.");
  if (!wants_shape && arguments.has("draws")) refuse_option("draws", "applies only to --pareto-k.");
  if (!wants_loo && !wants_shape && arguments.has("out"))
    refuse_option("out", "applies only to --loo and --pareto-k. See `lgm predict`.");
  const auto model = load_model(context, arguments);
  if (!wants_loo && !wants_shape && !arguments.has("data")) refuse_option("data", "is required.");
  std::optional<services::PredictionOutput> output;
  if (arguments.has("out")) output = {arguments["out"].text(), arguments.paths_to_read()};
  if (wants_loo) return services::leave_one_out(context, *model, services::data_of(arguments), output);
  if (!wants_shape) return model->evaluate(context, services::data_of(arguments));
  return services::check_posterior(context, *model, services::data_of(arguments),
                                   arguments.read("draws", &Value::whole, 100, 20'000).value_or(2000), output);
}

ExitStatus run_evaluate(services::Context& context, const Arguments& arguments) {
  const services::Report report = report_for(context, arguments);
  if (context.cluster.is_root()) print_report(report, arguments.has("json"));
  return kFinished;
}

}  // namespace

Command evaluate_command() {
  return {.name = "evaluate",
          .summary = "score a run on rows that have the target",
          .usage = "RUN.h5 --data FILE... [options]",
          .examples =
              "  lgm evaluate run.h5 --data data/flights/test.csv.gz --json\n"
              "  lgm evaluate run.h5 --loo --out rows.csv\n",
          .takes_run = true,
          .options = {{"Options",
                       {{"data", "FILE...", "columns are matched by name"},
                        services::kMissingOption,
                        {"memory", "SIZE", "for a rank's rows, as 512M or 2G; beyond it they are streamed (64M)"},
                        services::kThreadsOption,
                        kJsonOption}},
                      {"Checks on the training rows, for which --data is optional",
                       {{"loo", "", "the risk with each row left out, in one pass"},
                        {"pareto-k", "", "for a GLM: how near q is to the posterior, by importance sampling"},
                        {"draws", "N", "for --pareto-k (2000)"},
                        {"out", "FILE", "a .csv or .h5 file for each row's value, or each draw's log weight"}}},
                      services::corpus_group(),
                      reading_group()},
          .run = run_evaluate};
}

}  // namespace lgm::cli
