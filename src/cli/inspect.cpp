#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/summary.hpp"

namespace lgm::cli {
namespace {

ExitStatus run(Cluster& cluster, const Arguments& arguments) {
  cluster.together([&] {
    if (!cluster.is_root()) return;
    const Run found = read_run(arguments.run());
    const Model model(found.fitted.options, found.fitted.schema, found.fitted.structure);
    for (const std::string& warning : warnings_about(found, model)) print_warning(warning);
    print_summary(found, model, arguments.has("json"), model.latent().size());
  });
  return kFinished;
}

}  // namespace

Command inspect_command() {
  return {"inspect",
          "show a run's status, hyperparameters and coefficients",
          "RUN.h5 [--json]",
          "  lgm inspect run.h5\n",
          true,
          {{"Options", {kJsonOption}}},
          run};
}

}  // namespace lgm::cli
