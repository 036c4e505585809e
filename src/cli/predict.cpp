#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/outputs.hpp"
#include "cli/reading_options.hpp"
#include "cli/summary.hpp"
#include "cli/topic_commands.hpp"
#include "core/error.hpp"
#include "data/load.hpp"
#include "store/prediction_file.hpp"
#include "store/run.hpp"

namespace lgm::cli {
namespace {

std::vector<double> quantile_levels(const Arguments& arguments) {
  std::vector<double> levels;
  for (const std::string& word : arguments.has("quantiles") ? arguments["quantiles"].list() : Strings()) {
    levels.push_back(Value("a level of --quantiles", {word}).number(0, 1));
  }
  require_levels(levels);
  return levels;
}

/// How many blocks a rank predicts in one round: few enough for little memory, and enough for its threads.
Index blocks_in_round(const Shard& shard, Index columns, int ranks, int threads) {
  constexpr Index kMostValues = 1 << 19;
  const Index rows = std::min(shard.stream.window_rows, kMostValues / columns);
  return std::min<Index>(std::max<Index>(rows / shard.blocks.block_rows, threads), shard.blocks.count() / ranks + 1);
}

Output predict_rows(Cluster& cluster, const Arguments& arguments, const Fitted& fitted, const OutputPath& out) {
  Input input = input_of(arguments, fitted.options);
  const std::vector<double> quantiles = quantile_levels(arguments);
  const int threads = threads_of(arguments);
  const bool allows_single =
      arguments.has("precision") && arguments["precision"].choice({"double", "mixed"}) == "mixed";
  if (allows_single && fitted.options.model != "gp")
    refuse("--precision mixed applies only to the predictions of a GP.");
  if (arguments.has("id")) input.id = arguments["id"].text();
  if (arguments.has("raw-ids") && (!input.id || !out.name().ends_with(".csv")))
    refuse("--raw-ids applies only to the --id of a CSV output. HDF5 always has the ids as they are.");

  // The first reading checks and counts the rows. The second reads them a round at a time.
  Loaded loaded = load(cluster, input, fitted.schema, Use::predicting);
  const Blocks& blocks = loaded.shard.blocks;
  const Model model(fitted.options, fitted.schema, fitted.structure);
  const RowPredictor predictor(model, fitted.point, quantiles, loaded.has_target, allows_single);
  const PredictionFile file{out, blocks.rows, predictor.names(), input.id == "" ? "index" : input.id,
                            !arguments.has("raw-ids")};
  const Index each = blocks_in_round(loaded.shard, std::ssize(file.names), cluster.size(), threads);
  const Index rounds = (blocks.count() + each * cluster.size() - 1) / (each * cluster.size());
  write_predictions(cluster, file, rounds, [&](Index round) {
    const Index first = (round * cluster.size() + cluster.rank()) * each;
    if (first >= blocks.count()) return PredictedRows();
    Shard window{blocks, first, std::min(first + each, blocks.count())};
    window.held = loaded.shard.stream.fetch(window.first_row(), window.local_rows());
    Strings ids = std::move(window.held.ids);
    return PredictedRows{predictor.predict(std::move(window), threads), std::move(ids)};
  });
  return {file.names, blocks.rows, std::move(loaded.warnings)};
}

ExitStatus run_predict(Cluster& cluster, const Arguments& arguments) {
  const FittedFile run = read_model(cluster, arguments.run());
  const std::string& out = arguments["out"].text();
  if (!out.ends_with(".csv") && !out.ends_with(".h5")) arguments["out"].reject("a name that ends in .csv or .h5");
  const OutputPath path = output_path(out, arguments, run.inputs);
  cluster.together([&] {
    if (cluster.is_root()) prepare_output(path, arguments);
  });

  const auto [names, rows, warnings] =
      (run.fitted.options.model == "ctm" ? predict_corpus : predict_rows)(cluster, arguments, run.fitted, path);
  if (!cluster.is_root()) return kFinished;
  for (const std::string& warning : warnings) print_warning(warning);
  if (arguments.has("json")) {
    print_json({{"rows", rows}, {"out", out}, {"columns", names}});
  } else {
    fmt::print("wrote {} rows to {}\n", rows, printable(out));
  }
  return kFinished;
}

}  // namespace

Command predict_command() {
  return {
      "predict",
      "write the predictive distribution of each row, in input order",
      "RUN.h5 --data FILE... --out FILE [options]",
      "  lgm predict run.h5 --data data/flights/test.csv.gz --out predictions.csv\n"
      "  mpirun -n 4 lgm predict run.h5 --data new.csv --id patient --quantiles 0.05,0.5,0.95 --out predictions.h5\n",
      true,
      {{"Options",
        {{"data", "FILE...", "columns are matched by name; the target may be absent"},
         {"out", "FILE", "a .csv or .h5 file, which is replaced"},
         {"quantiles", "LEVELS", "comma-separated, as 0.05,0.95"},
         {"id", "COL", "a column to copy to the output; '' for an unnamed index"},
         {"raw-ids", "", "in CSV, put no apostrophe before an id that a spreadsheet could run as a formula"},
         {"precision",
          "NAME",
          "double (default), or for a GP mixed: single precision if that is safe",
          {"double", "mixed"}},
         kMissingOption,
         kThreadsOption,
         kJsonOption}},
       reading_group()},
      run_predict};
}

}  // namespace lgm::cli
