#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/reading_options.hpp"
#include "cli/summary.hpp"
#include "cli/topic_commands.hpp"
#include "core/atomic_file.hpp"
#include "core/error.hpp"
#include "data/formats/source.hpp"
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

Output predict_rows(Cluster& cluster, const Arguments& arguments, const Fitted& fitted, Labels& ids) {
  Input input;
  std::vector<double> quantiles;
  int threads = 1;
  bool allows_single = false;
  cluster.together([&] {
    input = input_of(arguments, fitted.options);
    quantiles = quantile_levels(arguments);
    threads = threads_of(arguments);
    allows_single = arguments.has("precision") && arguments["precision"].choice({"double", "mixed"}) == "mixed";
    if (allows_single && fitted.options.model != "gp")
      refuse("--precision mixed applies only to the predictions of a GP.");
    if (!cluster.is_root() || !arguments.has("id")) return;
    const std::string& name = arguments["id"].text();
    ids = {read_text_column(input.paths, input.reading, fitted.schema.numbered, name, "--id"),
           name.empty() ? "index" : name};
  });
  Loaded loaded = load(cluster, input, fitted.schema, Use::predicting);
  Output output{{}, loaded.shard.blocks.rows, std::move(loaded.warnings)};
  const Model model(fitted.options, fitted.schema, fitted.structure);
  output.predictions =
      predict(cluster, model, fitted.point, std::move(loaded.shard), quantiles, threads, allows_single);
  cluster.together([&] {
    if (contains(output.predictions.names, ids.dimension))
      refuse("--id '{}' is also a column of the output.", ids.dimension);
  });
  return output;
}

ExitStatus run_predict(Cluster& cluster, const Arguments& arguments) {
  const Fitted fitted = read_model(cluster, arguments.run());
  std::string out;
  cluster.together([&] {
    out = arguments["out"].text();
    if (!out.ends_with(".csv") && !out.ends_with(".h5")) arguments["out"].reject("a name that ends in .csv or .h5");
    if (!cluster.is_root()) return;
    require_writable(out);
    require_not_an_input(out, files_of(arguments["data"]));
    require_not_a_run(out);
  });
  Labels ids;
  const auto [predictions, rows, warnings] = fitted.options.model == "ctm"
                                                 ? predict_corpus(cluster, arguments, fitted)
                                                 : predict_rows(cluster, arguments, fitted, ids);
  write_predictions(cluster, out, predictions, ids);
  if (!cluster.is_root()) return kFinished;
  for (const std::string& warning : warnings) print_warning(warning);
  if (arguments.has("json")) {
    const nlohmann::ordered_json result{{"rows", rows}, {"out", out}, {"columns", predictions.names}};
    fmt::print("{}\n", result.dump(2, ' ', false, nlohmann::json::error_handler_t::replace));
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
