// These services take Arguments and not a Spec, because it matters which options were given: an option that has no
// effect is refused, and --init and --resume compare only the given ones with the earlier run's.
#pragma once

#include "services/context.hpp"

namespace lgm::services {

/// Trains a model. Without a `run_file`, nothing is written. If `view` is empty, the rows are read from --data.
LegResult train(Context& context, const Arguments& arguments, const std::optional<std::string>& run_file,
                const DataView& view = {});
/// Compares candidates, and then fits the best on all the rows.
LegResult select(Context& context, const Arguments& arguments, const std::optional<std::string>& run_file,
                 const DataView& view = {});
LegResult resume(Context& context, const Arguments& arguments, const std::string& run_file, const DataView& view = {});

/// The options of each service above. The last group is about the job, and a front end may add its own options to it.
std::vector<OptionGroup> train_options();
std::vector<OptionGroup> select_options();
std::vector<OptionGroup> resume_options();

}  // namespace lgm::services
