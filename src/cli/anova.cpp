#include "presentation/anova.hpp"

#include <fmt/format.h>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "services/use_options.hpp"

namespace lgm::cli {
namespace {

ExitStatus run_anova(services::Context& context, const Arguments& arguments) {
  const services::AnovaOptions options = services::anova_options_of(arguments);
  std::vector<std::unique_ptr<services::FittedModel>> models;
  std::vector<const services::FittedModel*> runs;
  for (const std::string& path : arguments["run"].words())
    runs.push_back(models.emplace_back(load_model(context, path)).get());
  const services::Anova found = services::anova(context, runs, services::data_of(arguments), options);
  if (!context.cluster.is_root()) return kFinished;
  for (const std::string& warning : found.warnings) print_warning(warning);
  arguments.has("json") ? print_json(presentation::anova_as_json(found))
                        : fmt::print("{}", presentation::anova_as_text(found));
  return kFinished;
}

}  // namespace

Command anova_command() {
  return {.name = "anova",
          .summary = "test the terms of a GLM, or compare runs by their likelihood",
          .usage = "RUN.h5 [RUN.h5 ...] [options]",
          .examples =
              "  lgm anova run.h5\n  lgm anova run.h5 --type 2 --tests fixed --aic\n  lgm anova smaller.h5 larger.h5\n",
          .most_runs = kAnyRuns,
          .options = with_options(services::anova_options(), {kJsonOption}),
          .run = run_anova};
}

}  // namespace lgm::cli
