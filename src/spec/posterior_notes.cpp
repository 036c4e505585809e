#include "spec/posterior_notes.hpp"

#include <fmt/format.h>

namespace lgm {

std::string why_no_intervals(const Spec& spec) {
  if (spec.objective.covariance == CovarianceForm::point)
    return "This is a point estimate, the posterior's mode, so it has no credible intervals.";
  if (is_predictive(spec.objective.kind)) {
    return fmt::format(
        "Under --objective {}, V is tuned for prediction and is not a posterior, so no credible intervals "
        "are shown.\nTrain with --objective elbo for those.",
        name_of(spec.objective.kind));
  }
  if (spec.objective.loss == LossKind::brier)
    return "The Brier loss is no log likelihood, so q is not a posterior and no credible intervals are shown.";
  return "";
}

std::string note_on_spread(const Spec& spec) {
  if (std::string reason = why_no_intervals(spec); !reason.empty()) return reason;
  if (spec.eta() != 1 || spec.objective.smoothing > 0)
    return "With this --eta or --smoothing, q is a generalised posterior and not Bayes's own.";
  if (spec.objective.covariance == CovarianceForm::diagonal || spec.objective.kind == Objective::mean_field)
    return "A diagonal covariance understates the sds of correlated weights.";
  return "";
}

}  // namespace lgm
