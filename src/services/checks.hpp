// Checks of a run on its own training rows. If `data` names none, the run's files are read.

#pragma once

#include "services/fitted_model.hpp"

namespace lgm::services {

/// The risk with each row left out. `output` gets each row's values.
Report leave_one_out(Context& context, const FittedModel& fitted, const Data& data,
                     const std::optional<PredictionOutput>& output);

/// Pareto k for a GLM's q. `output` gets the log weight of each draw.
Report check_posterior(Context& context, const FittedModel& fitted, const Data& data, Index draws,
                       const std::optional<PredictionOutput>& output);

}  // namespace lgm::services
