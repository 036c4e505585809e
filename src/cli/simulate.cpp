#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "core/plural.hpp"
#include "services/simulate.hpp"

namespace lgm::cli {
namespace {

ExitStatus run_simulate(services::Context& context, const Arguments& arguments) {
  const auto [rows, out, truth] = services::simulate(context, arguments);
  if (!context.cluster.is_root()) return kFinished;
  if (arguments.has("json")) {
    print_json({{"rows", rows}, {"out", out}, {"truth", truth}});
  } else {
    fmt::print("wrote {} to {}, and the true parameters to {}\n", count_of(rows, "row"), printable(out),
               printable(truth));
  }
  return kFinished;
}

}  // namespace

Command simulate_command() {
  std::vector<OptionGroup> options = services::simulate_options();
  options.front().options.push_back(kJsonOption);
  return {.name = "simulate",
          .summary = "draw a data set from a model's prior, and save the true parameters",
          .usage = "--model NAME --rows N --out FILE [options]",
          .examples =
              "  lgm simulate --model glm --likelihood poisson --rows 100000 --dimensions 20 --out counts.csv\n"
              "  mpirun -n 4 lgm simulate --model gp --rows 10000000 --out train.csv.gz\n"
              "  lgm simulate --model gp --rows 10000 --first-row 10000000 --out test.csv\n",
          .most_runs = 0,
          .options = options,
          .run = run_simulate};
}

}  // namespace lgm::cli
