// The table of `select`, for people and as JSON.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "presentation/text.hpp"
#include "services/context.hpp"

namespace lgm::presentation {

nlohmann::ordered_json comparison_as_json(const Comparison& comparison);
void write_comparison(Text& out, const Comparison& comparison);

}  // namespace lgm::presentation
