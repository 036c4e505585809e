#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "core/plural.hpp"
#include "services/convert.hpp"
#include "services/model_summary.hpp"

namespace lgm::cli {
namespace {

ExitStatus run_convert(services::Context& context, const Arguments& arguments) {
  const std::string& out = arguments["out"].text();
  Converted result = services::convert(context, arguments, out);
  if (!context.cluster.is_root()) return kFinished;
  for (const std::string& warning : result.warnings) print_warning(warning);
  const bool has_pairs = std::exchange(result.schema.numbered, {}).is_sparse;
  if (arguments.has("json")) {
    nlohmann::ordered_json json{{"rows", result.rows}, {"out", out}};
    for (const Column& column : result.schema.columns) json["columns"].push_back(column.name);
    print_json(json);
  } else {
    fmt::print("wrote {} to {}\n{}{}\n", count_of(result.rows, "row"), printable(out),
               printable(services::describe_features(result.schema, "column")),
               has_pairs ? "; and the index:value pairs" : "");
  }
  return kFinished;
}

}  // namespace

Command convert_command() {
  return {.name = "convert",
          .summary = "write data as the HDF5 that loads fastest, and can be streamed",
          .usage = "--data FILE... --out FILE.h5 [options]",
          .examples =
              "  lgm convert --data data/flights/train.csv.gz --out flights.h5\n"
              "  lgm convert --data parts/ --ignore comment --categorical zip --out all.h5\n",
          .most_runs = 0,
          .options = with_options(services::convert_options(), {kJsonOption}),
          .run = run_convert};
}

}  // namespace lgm::cli
