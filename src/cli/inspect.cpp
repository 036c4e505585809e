#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/summary.hpp"

namespace lgm::cli {
namespace {

ExitStatus run_inspect(services::Context& context, const Arguments& arguments) {
  if (!context.cluster.is_root()) return kFinished;
  const Run run = read_run(arguments["run"].text());
  if (arguments.has("levels") && !run.model.spec.has_formula())
    refuse_option("levels", "applies only to a run with --formula. Any other run shows all its coefficients.");
  const Summary summary(run, arguments.has("levels"));
  for (const std::string& warning : summary.warnings()) print_warning(warning);
  summary.print(arguments.has("json"), run.model.point.size());
  return kFinished;
}

}  // namespace

Command inspect_command() {
  return {
      .name = "inspect",
      .summary = "show a run's status, hyperparameters, and coefficients or topics",
      .usage = "RUN.h5 [options]",
      .examples = "  lgm inspect run.h5\n",
      .takes_run = true,
      .options = {{"Options",
                   {{"levels", "", "under --formula, also show the effect of each group and the weights of smooths"},
                    kJsonOption}}},
      .run = run_inspect};
}

}  // namespace lgm::cli
