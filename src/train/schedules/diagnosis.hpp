#pragma once

#include "model/model.hpp"
#include "optimize/problem.hpp"

namespace lgm {

/// What the variance of f that the inducing inputs leave costs `elbo`, in nats for each row.
double cost_of_conditional_variance(const Point& point, ObjectiveFunction& function);
inline constexpr double kLargestHarmlessCost = 0.03;

/// What limits a finished fit, as far as only its rows can show. Each warning is one line, and names a remedy.
/// `covers_inputs` is as in GpShape.
Strings diagnose(const Model& model, bool covers_inputs, const Iterate& fitted, ObjectiveFunction& function);

}  // namespace lgm
