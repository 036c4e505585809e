#pragma once

#include "model/model.hpp"
#include "optimize/problem.hpp"

namespace lgm {

/// What limits a finished fit, as far as only its rows can show. Each warning is one line, and names a remedy.
/// `covers_inputs` is as in GpShape.
Strings diagnose(const Model& model, bool covers_inputs, const Iterate& fitted, ObjectiveFunction& function);

}  // namespace lgm
