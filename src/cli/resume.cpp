#include "cli/leg.hpp"
#include "cli/reading_options.hpp"

namespace lgm::cli {
namespace {

ExitStatus run_resume(Cluster& cluster, const Arguments& arguments) {
  LegSettings leg;
  cluster.together([&] { leg = leg_settings(arguments, arguments.run(), cluster.stop()); });
  const auto lock = lock_run(cluster, leg.path);
  Reporter reporter(leg, arguments.has("json"));
  const auto amend = [&](Run& stored) { amend_for_resume(stored.fitted.options, arguments); };
  return exit_status(resume(cluster, amend, leg, reporter));
}

}  // namespace

Command resume_command() {
  OptionGroup group{"Options",
                    {{"max-iterations", "N", "a new total, over all legs"},
                     {"data", "FILE...", "the same training data, at a new path"},
                     {"test", "FILE...", "the test data, at a new path"}}};
  std::ranges::move(leg_options(), std::back_inserter(group.options));
  return {"resume",
          "continue a run on any number of ranks, to the result that it would have had",
          "RUN.h5 [options]",
          "  mpirun -n 8 lgm resume run.h5 --time-limit 4h\n  lgm resume run.h5 --max-iterations 500\n",
          true,
          {group, reading_group()},
          run_resume,
          true};
}

}  // namespace lgm::cli
