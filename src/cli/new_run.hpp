// What `train` and `select` share: their options, and the choice between a new run and a resume.
#pragma once

#include "cli/command.hpp"
#include "train/train.hpp"

namespace lgm::cli {

std::vector<OptionGroup> new_run_groups();

/// The checked options of one fit.
Options resolve_options(const Arguments& arguments);

/// Collective. `plan` gives the options and any comparison of a new run. `check` sees the run that --resume finds.
Status start_or_resume(Cluster& cluster, const Arguments& arguments, const LegSettings& leg, Observer& observer,
                       const std::function<Run()>& plan, const std::function<void(const Run&)>& check);

}  // namespace lgm::cli
