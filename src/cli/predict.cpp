#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "core/error.hpp"
#include "core/plural.hpp"

namespace lgm::cli {
namespace {

ExitStatus run_predict(services::Context& context, const Arguments& arguments) {
  const auto model = load_model(context, arguments["run"].text());
  if (!arguments.has("data")) refuse_option("data", "is required.");
  const std::string& out = arguments["out"].text();
  const services::PredictionStream written =
      services::predict_to_file(context, *model, services::data_of(arguments), services::predict_options_of(arguments),
                                {out, arguments.paths_to_read(), arguments.has("raw-ids")});
  if (!context.cluster.is_root()) return kFinished;
  for (const std::string& warning : written.warnings) print_warning(warning);
  if (arguments.has("json")) {
    print_json({{"rows", written.rows}, {"out", out}, {"columns", written.names}});
  } else {
    fmt::print("wrote {} to {}\n", count_of(written.rows, "row"), printable(out));
  }
  return kFinished;
}

}  // namespace

Command predict_command() {
  return {.name = "predict",
          .summary = "write the predictive distribution of each row, in input order",
          .usage = "RUN.h5 --data FILE... --out FILE [options]",
          .examples =
              "  lgm predict run.h5 --data data/flights/test.csv.gz --out predictions.csv\n"
              "  mpirun -n 4 lgm predict run.h5 --data new.csv --id patient --quantiles 0.05,0.5,0.95 --out "
              "predictions.h5\n",
          .most_runs = 1,
          .options = with_options(services::predict_options(), {kJsonOption}),
          .run = run_predict};
}

}  // namespace lgm::cli
