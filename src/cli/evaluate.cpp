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
  const Scores& scores = report.scores;
  const std::vector<std::tuple<const char*, double, const char*>> figures{
      {"risk_bayes", scores.risks.bayes, "mean of -log E p(y | f): the predictive distribution's log loss"},
      {"risk_gibbs", scores.risks.gibbs, "mean log loss of one draw of the weights"},
      {"risk_2a", scores.risks.two_a, "mean log loss of one draw of f"},
      {"rmse", scores.rmse, "of the predictive mean"},
      {"coverage_90", scores.coverage_90, "share of rows inside their central 90% interval"},
      {"error_rate", scores.error_rate, "share of rows whose likelier class is wrong"},
      {"perplexity", scores.perplexity, "of the held-out tokens"}};
  for (const std::string& warning : report.warnings) print_warning(warning);
  nlohmann::ordered_json object;
  for (const auto& [name, count] : report.counts) {
    object[name] = count;
    if (!json) fmt::print("{:<17}{}\n", name, count);
  }
  for (const auto& [name, value, meaning] : figures) {
    if (std::isnan(value)) continue;
    object[name] = value;
    if (!json) fmt::print("{:<17}{:<12.6g}{}\n", name, value, meaning);
  }
  if (json) fmt::print("{}\n", object.dump(2));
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
  const Fitted fitted = Fitted::unpack(cluster.from_root([&] { return read_model(arguments.run()).pack(); }));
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
             kMemoryOption,
             kThreadsOption,
             kJsonOption}},
           reading_group()},
          run_evaluate};
}

}  // namespace lgm::cli
