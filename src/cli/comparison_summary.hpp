// The table of `select`, for people and as JSON.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "services/context.hpp"

namespace lgm::cli {

nlohmann::ordered_json comparison_as_json(const Comparison& comparison);
void print_comparison(const Comparison& comparison);

}  // namespace lgm::cli
