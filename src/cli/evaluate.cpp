#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/reading_options.hpp"
#include "cli/summary.hpp"
#include "cli/topic_commands.hpp"
#include "data/load.hpp"
#include "risk/predictions.hpp"
#include "store/run.hpp"

namespace lgm::cli {
namespace {

void print_report(const Report& report, bool json) {
  for (const std::string& warning : report.warnings) print_warning(warning);
  nlohmann::ordered_json object;
  for (const auto& [name, count] : report.counts) {
    object[name] = count;
    if (!json) fmt::print("{:<17}{}\n", name, count);
  }
  for (const auto& [name, value, meaning] : report.scores.figures()) {
    object[name] = value;
    if (!json) fmt::print("{:<17}{:<12.6g}{}\n", name, value, meaning);
  }
  if (json) print_json(object);
}

Report score_rows(Cluster& cluster, const Arguments& arguments, const Fitted& fitted) {
  Input input;
  int threads = 1;
  cluster.together([&] {
    input = input_of(arguments, fitted.options);
    threads = threads_of(arguments);
  });
  const Loaded loaded = load(cluster, input, fitted.schema, Use::scoring);
  const Scores scores =
      score(cluster, Model(fitted.options, fitted.schema, fitted.structure), fitted.point, loaded.shard, threads);
  return {{{"rows", loaded.shard.blocks.rows}}, scores, loaded.warnings};
}

ExitStatus run_evaluate(Cluster& cluster, const Arguments& arguments) {
  const Fitted fitted = read_model(cluster, arguments.run()).fitted;
  const Report report = (fitted.options.model == "ctm" ? score_corpus : score_rows)(cluster, arguments, fitted);
  if (cluster.is_root()) print_report(report, arguments.has("json"));
  return kFinished;
}

}  // namespace

Command evaluate_command() {
  return {"evaluate",
          "score a run on rows that have the target",
          "RUN.h5 --data FILE... [options]",
          "  lgm evaluate run.h5 --data data/flights/test.csv.gz --json\n",
          true,
          {{"Options",
            {{"data", "FILE...", "columns are matched by name"},
             kMissingOption,
             {"memory", "SIZE", "for a rank's rows, as 512M or 2G; beyond it they are streamed (64M)"},
             kThreadsOption,
             kJsonOption}},
           reading_group()},
          run_evaluate};
}

}  // namespace lgm::cli
