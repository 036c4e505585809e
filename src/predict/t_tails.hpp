// A gaussian target whose variances are poorly known has a t distribution.
#pragma once

#include "model/infer.hpp"
#include "predict/forecast.hpp"

namespace lgm {

/// Whether the tails matter, and the model is small enough for a solve for each row.
bool needs_t_tails(const Model& model);

/// The degrees of freedom of each row's target.
Vector target_dof(const Model& model, const Point& point, const LinearForm& form, const PredictorPart& part,
                  const Rows& rows, Forecaster& forecaster);

}  // namespace lgm
