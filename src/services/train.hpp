// These take their options by name, because what was given matters as well as its value: an option that has no effect
// is refused, and --init and --resume compare only the given ones with the earlier run's.
#pragma once

#include "services/context.hpp"

namespace lgm::services {

/// Without a `run_file`, the result is in memory alone. An empty `view` stands for the files of --data.
LegResult train(Context& context, const Arguments& arguments, const std::optional<std::string>& run_file,
                const DataView& view = {});
/// Compares candidates, and then fits the best on all the rows.
LegResult select(Context& context, const Arguments& arguments, const std::optional<std::string>& run_file,
                 const DataView& view = {});
LegResult resume(Context& context, const Arguments& arguments, const std::string& run_file, const DataView& view = {});

/// What each of them takes. The last group is about the job, and a front end may add its own options to it.
std::vector<OptionGroup> train_options();
std::vector<OptionGroup> select_options();
std::vector<OptionGroup> resume_options();

}  // namespace lgm::services
