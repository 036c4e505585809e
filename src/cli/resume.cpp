#include "cli/leg.hpp"
#include "cli/reading_options.hpp"

namespace lgm::cli {
namespace {

ExitStatus run_resume(Cluster& cluster, const Arguments& arguments) {
  return report_leg(cluster, arguments, arguments.run(), resume_leg);
}

}  // namespace

Status resume_leg(Cluster& cluster, const Arguments& arguments, const LegSettings& leg, Observer& observer) {
  const auto lock = lock_run(cluster, leg.path, observer);
  const auto amend = [&](Run& stored) { amend_for_resume(stored.fitted.options, arguments); };
  return resume(cluster, amend, leg, observer);
}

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
