#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/summary.hpp"

namespace lgm::cli {
namespace {

ExitStatus run_inspect(Cluster& cluster, const Arguments& arguments) {
  cluster.together([&] {
    if (!cluster.is_root()) return;
    const Run found = read_run(arguments.run());
    const Summary summary(found);
    for (const std::string& warning : summary.warnings()) print_warning(warning);
    summary.print(arguments.has("json"), found.fitted.point.size());
  });
  return kFinished;
}

}  // namespace

Command inspect_command() {
  return {"inspect",
          "show a run's status, hyperparameters, and coefficients or topics",
          "RUN.h5 [--json]",
          "  lgm inspect run.h5\n",
          true,
          {{"Options", {kJsonOption}}},
          run_inspect};
}

}  // namespace lgm::cli
