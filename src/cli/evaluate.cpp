#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/summary.hpp"

namespace lgm::cli {
namespace {

void print_report(const services::Report& report, bool json) {
  for (const std::string& warning : report.warnings) print_warning(warning);
  nlohmann::ordered_json object;
  for (const auto& [name, count] : report.counts) {
    object[name] = count;
    if (!json) fmt::print("{:<17}{}\n", name, count);
  }
  for (const auto& [name, value, meaning] : report.figures) {
    object[name] = value;
    if (!json) fmt::print("{:<17}{:<12.6g}{}\n", name, value, meaning);
  }
  if (json) print_json(object);
}

ExitStatus run_evaluate(services::Context& context, const Arguments& arguments) {
  const services::Report report = load_model(context, arguments)->evaluate(context, data_of(arguments));
  if (context.cluster.is_root()) print_report(report, arguments.has("json"));
  return kFinished;
}

}  // namespace

Command evaluate_command() {
  return {.name = "evaluate",
          .summary = "score a run on rows that have the target",
          .usage = "RUN.h5 --data FILE... [options]",
          .examples = "  lgm evaluate run.h5 --data data/flights/test.csv.gz --json\n",
          .takes_run = true,
          .options = {{"Options",
                       {{"data", "FILE...", "columns are matched by name"},
                        kMissingOption,
                        {"memory", "SIZE", "for a rank's rows, as 512M or 2G; beyond it they are streamed (64M)"},
                        services::kThreadsOption,
                        kJsonOption}},
                      reading_group()},
          .run = run_evaluate};
}

}  // namespace lgm::cli
