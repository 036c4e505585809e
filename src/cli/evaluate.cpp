#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/reading_options.hpp"
#include "data/load.hpp"
#include "risk/predictions.hpp"
#include "store/run.hpp"

namespace lgm::cli {
namespace {

void print_scores(Index rows, const Scores& scores, bool json) {
  const std::vector<std::tuple<const char*, double, const char*>> figures{
      {"risk_bayes", scores.risks.bayes, "mean of -log E p(y | f): the predictive distribution's log loss"},
      {"risk_gibbs", scores.risks.gibbs, "mean log loss of one draw of the weights"},
      {"risk_2a", scores.risks.two_a, "mean log loss of one draw of f"},
      {"rmse", scores.rmse, "of the predictive mean"},
      {"coverage_90", scores.coverage_90, "share of rows inside their central 90% interval"},
      {"error_rate", scores.error_rate, "share of rows whose likelier class is wrong"}};
  nlohmann::ordered_json object{{"rows", rows}};
  if (!json) fmt::print("{:<13}{}\n", "rows", rows);
  for (const auto& [name, value, meaning] : figures) {
    if (std::isnan(value)) continue;
    object[name] = value;
    if (!json) fmt::print("{:<13}{:<12.6g}{}\n", name, value, meaning);
  }
  if (json) fmt::print("{}\n", object.dump(2));
}

ExitStatus run(Cluster& cluster, const Arguments& arguments) {
  const Fitted fitted = read_fitted(cluster, arguments.run());
  Input input;
  int threads = 1;
  cluster.together([&] {
    input = input_of(arguments, fitted.options);
    threads = threads_of(arguments);
  });
  const Loaded loaded = load(cluster, input, fitted.schema, Use::scoring);
  const Scores scores =
      score(cluster, Model(fitted.options, fitted.schema, fitted.structure), fitted.point, loaded.shard, threads);
  if (cluster.is_root()) {
    for (const std::string& warning : loaded.warnings) print_warning(warning);
    print_scores(loaded.shard.blocks.rows, scores, arguments.has("json"));
  }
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
             kMemoryOption,
             kThreadsOption,
             kJsonOption}},
           reading_group()},
          run};
}

}  // namespace lgm::cli
