#include "services/inspect.hpp"
#include <nlohmann/json.hpp>
#include "cli/command.hpp"
#include "cli/console.hpp"
#include "presentation/summary.hpp"
#include "services/use_options.hpp"

namespace lgm::cli {
namespace {

ExitStatus run_inspect(services::Context& context, const Arguments& arguments) {
  if (arguments.has("metadata") && !arguments.has("data")) refuse_option("metadata", "needs --data.");
  const Run run = services::inspect(context, arguments["run"].text(),
                                    arguments.has("data") ? std::optional(services::data_of(arguments)) : std::nullopt);
  if (!context.cluster.is_root()) return kFinished;
  if (arguments.has("levels") && !run.model.spec.has_formula())
    refuse_option("levels", "applies only to a run with --formula. Any other run shows all its coefficients.");
  const presentation::Summary summary(run, arguments.has("levels"));
  for (const std::string& warning : summary.warnings()) print_warning(warning);
  if (arguments.has("covariance") && !arguments.has("json")) refuse_option("covariance", "needs --json.");
  if (arguments.has("slopes") && !arguments.has("covariance")) refuse_option("slopes", "needs --covariance.");
  if (!arguments.has("json")) {
    fmt::print("{}", summary.as_text(run.model.point.size()));
    return kFinished;
  }
  nlohmann::ordered_json json = summary.as_json();
  if (arguments.has("covariance") && (json["covariance"] = summary.covariance()).empty())
    refuse_option(
        "covariance",
        "needs a GLM whose q has a full covariance, and whose fixed effects are not too many for one matrix.");
  if (arguments.has("slopes")) json["satterthwaite"] = summary.covariance_slopes();
  print_json(json);
  return kFinished;
}

}  // namespace

Command inspect_command() {
  return {
      .name = "inspect",
      .summary = "show a run's status, hyperparameters, and coefficients or topics",
      .usage = "RUN.h5 [options]",
      .examples = "  lgm inspect run.h5\n",
      .most_runs = 1,
      .options = {{"Options",
                   {{"levels", "", "under --formula, also show the effect of each group and the weights of smooths"},
                    {"covariance", "",
                     "with --json: add the covariance of a GLM's coefficients, or of a formula's fixed effects"},
                    {"slopes", "", "with --covariance: add what gives the degrees of freedom of any contrast"},
                    {"data", "FILE...",
                     "a topic model's training documents, to show the ids and the starts of its typical ones"},
                    {"metadata", "FILE...", "their table, if it has moved"},
                    kJsonOption}}},
      .run = run_inspect};
}

}  // namespace lgm::cli
