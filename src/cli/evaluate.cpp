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

ExitStatus run_evaluate(services::Context& context, const Arguments& arguments) {
  const services::EvaluateOptions options = services::evaluate_options_of(arguments);
  const auto model = load_model(context, arguments["run"].text());
  if (options.kind == services::EvaluateOptions::Kind::scores && !arguments.has("data"))
    refuse_option("data", "is required.");
  const services::Report report = services::evaluate(context, *model, services::data_of(arguments), options);
  if (context.cluster.is_root()) print_report(report, arguments.has("json"));
  return kFinished;
}

}  // namespace

Command evaluate_command() {
  std::vector<OptionGroup> groups = services::evaluate_options();
  groups[0].options.push_back(kJsonOption);
  return {.name = "evaluate",
          .summary = "score a run on rows that have the target",
          .usage = "RUN.h5 --data FILE... [options]",
          .examples =
              "  lgm evaluate run.h5 --data data/flights/test.csv.gz --json\n"
              "  lgm evaluate run.h5 --loo --out rows.csv\n",
          .most_runs = 1,
          .options = groups,
          .run = run_evaluate};
}

}  // namespace lgm::cli
