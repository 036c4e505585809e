#include "data/convert.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/outputs.hpp"
#include "cli/reading_options.hpp"
#include "cli/summary.hpp"

namespace lgm::cli {
namespace {

void convert_and_report(const Arguments& arguments) {
  Options options;
  options.data = files_of(arguments["data"]);
  amend_reading(options, arguments);
  if (arguments.has("ignore")) options.ignore = arguments["ignore"].list();
  if (arguments.has("categorical")) options.categorical = arguments["categorical"].list();
  const std::string out = arguments["out"].text();
  if (!out.ends_with(".h5")) arguments["out"].reject("a name that ends in .h5");
  const OutputPath path = output_path(out, arguments);
  prepare_output(path, arguments);

  Converted result = convert(options, path);
  for (const std::string& warning : result.warnings) print_warning(warning);
  const bool has_pairs = std::exchange(result.schema.numbered, {}).is_sparse;
  if (!arguments.has("json")) {
    return fmt::print("wrote {} rows to {}\n{}{}\n", result.rows, printable(out),
                      printable(describe_features(result.schema, "column")),
                      has_pairs ? "; and the index:value pairs" : "");
  }
  nlohmann::ordered_json json{{"rows", result.rows}, {"out", out}};
  for (const Column& column : result.schema.columns) json["columns"].push_back(column.name);
  print_json(json);
}

ExitStatus run_convert(Cluster& cluster, const Arguments& arguments) {
  cluster.together([&] {
    if (cluster.is_root()) convert_and_report(arguments);
  });
  return kFinished;
}

}  // namespace

Command convert_command() {
  return {"convert",
          "write data as the HDF5 that loads fastest, and can be streamed",
          "--data FILE... --out FILE.h5 [options]",
          "  lgm convert --data data/flights/train.csv.gz --out flights.h5\n"
          "  lgm convert --data parts/ --ignore comment --categorical zip --out all.h5\n",
          false,
          {{"Options",
            {{"data", "FILE...", "files or folders of parts, in any format that train reads"},
             {"out", "FILE.h5", "it is replaced; the first rank alone writes it"},
             {"ignore", "COLS", "columns to leave out"},
             {"categorical", "COLS", "numeric columns to keep as categories"},
             kJsonOption}},
           reading_group()},
          run_convert};
}

}  // namespace lgm::cli
