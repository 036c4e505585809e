// Scores of a run, and checks of it on its own training rows.
#pragma once

#include "services/fitted_model.hpp"

namespace lgm::services {

struct EvaluateOptions {
  /// The last two read the run's own files if the data names none.
  enum class Kind { scores, leave_one_out, pareto_k };
  Kind kind = Kind::scores;
  Index draws = 2000;
  std::optional<PredictionOutput> output;  ///< It gets each row's values, or the log weight of each draw.
};

Report evaluate(Context& context, const FittedModel& fitted, const Data& data, const EvaluateOptions& options);

}  // namespace lgm::services
