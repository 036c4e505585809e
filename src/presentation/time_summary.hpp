// Where a run's time went, over all its legs.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "services/context.hpp"

namespace lgm::presentation {

nlohmann::ordered_json times_as_json(const Run& run);
std::string describe_times(const Run& run);
/// A whole command's critical path, for --critical-path.
std::string describe_critical_path(const Times& times);

}  // namespace lgm::presentation
