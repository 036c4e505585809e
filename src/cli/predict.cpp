#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/summary.hpp"
#include "core/error.hpp"

namespace lgm::cli {
namespace {

ExitStatus run_predict(services::Context& context, const Arguments& arguments) {
  const auto model = load_model(context, arguments);
  if (!arguments.has("data")) refuse_option("data", "is required.");
  services::PredictOptions options{.id = arguments.read("id", &Value::text)};
  for (const std::string& word : arguments.read("quantiles", &Value::list).value_or(Strings()))
    options.quantiles.push_back(Value("quantiles", {word}, "a level of --quantiles").number(0, 1));
  for (const std::string& word : arguments.read("survival-at", &Value::list).value_or(Strings()))
    options.survival_times.push_back(
        Value("survival-at", {word}, "a time of --survival-at").within(-kLargestValue, kLargestValue));
  if (arguments.has("precision")) options.precision = arguments["precision"].choice<Precision>();
  if (arguments.has("groups")) options.groups = arguments["groups"].choice<Groups>();
  options.by_term = arguments.has("terms");
  options.interval = arguments.read("interval", &Value::within, 0.01, 0.999999);
  options.draws = arguments.read("draws", &Value::whole, 1, 1'000'000).value_or(0);
  options.seed = arguments.read("seed", &Value::whole, 0, Index{1} << 53);
  options.covariance = arguments.has("latent-covariance");
  const std::string& out = arguments["out"].text();
  const services::PredictionStream written = services::predict_to_file(
      context, *model, data_of(arguments), options, {out, arguments.paths_to_read(), arguments.has("raw-ids")});
  if (!context.cluster.is_root()) return kFinished;
  for (const std::string& warning : written.warnings) print_warning(warning);
  if (arguments.has("json")) {
    print_json({{"rows", written.rows}, {"out", out}, {"columns", written.names}});
  } else {
    fmt::print("wrote {} rows to {}\n", written.rows, printable(out));
  }
  return kFinished;
}

}  // namespace

Command predict_command() {
  return {
      .name = "predict",
      .summary = "write the predictive distribution of each row, in input order",
      .usage = "RUN.h5 --data FILE... --out FILE [options]",
      .examples =
          "  lgm predict run.h5 --data data/flights/test.csv.gz --out predictions.csv\n"
          "  mpirun -n 4 lgm predict run.h5 --data new.csv --id patient --quantiles 0.05,0.5,0.95 --out "
          "predictions.h5\n",
      .takes_run = true,
      .options = {{"Options",
                   {{"data", "FILE...", "columns are matched by name; the target may be absent"},
                    {"out", "FILE", "a .csv or .h5 file, which is replaced"},
                    {"quantiles", "LEVELS", "comma-separated, as 0.05,0.95"},
                    {"survival-at", "TIMES", "comma-separated: add the probability that the target exceeds each"},
                    {"interval", "P", "add an interval of this probability for the mean response"},
                    {"draws", "N", "add joint draws of the latent function and of the target, to a .h5 file"},
                    {"seed", "N", "for --draws (that of the run)"},
                    {"latent-covariance", "",
                     "add the latent function's covariance between at most 5,000 rows, to a .h5 file"},
                    {"id", "COL", "a column to copy to the output; '' for an unnamed index"},
                    {"groups", "WHICH",
                     "under --formula: fitted (default), new to average over the groups, or zero for no group effect",
                     names_of(Groups{})},
                    {"terms", "", "under --formula: add each term's share of latent_mean, and its sd"},
                    {"raw-ids", "", "in CSV, put no apostrophe before an id that a spreadsheet could run as a formula"},
                    {"precision", "NAME",
                     "double, which auto also means here; or for a GP mixed: single if that is safe",
                     names_of(Precision{})},
                    kMissingOption,
                    services::kThreadsOption,
                    kJsonOption}},
                  reading_group()},
      .run = run_predict};
}

}  // namespace lgm::cli
