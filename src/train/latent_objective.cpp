#include "train/latent_objective.hpp"

#include "core/linalg.hpp"
#include "core/tiles.hpp"
#include "predict/scores.hpp"

namespace lgm {

Evaluation LatentObjective::evaluate(const Query& query, const Point& point) {
  const bool is_mixed = model_.spec().solver.precision == Precision::mixed;
  return evaluate_in(query.is_rough.value_or(is_mixed && !query.wants_risks()), query, point);
}

/// Replaces the factor of q's covariance V by an upper triangular one, which halves the work of a pass with it.
Evaluation LatentObjective::evaluate_in(bool allows_single, const Query& query, const Point& point) {
  Request request{query, {point.form, point.mean, in_tiles(point.cov_factor), point.theta}, allows_single};
  if (point.form == CovarianceForm::full)
    request.point.cov_factor = with_blocks_changed(std::move(request.point.cov_factor), upper_factor);
  return evaluate_on_ranks(std::move(request));
}

/// Adam scales each entry of the gradient up to a full step, however small it is, so rounding that is harmless to the
/// loss can still steer theta. This compares the two precisions on one batch.
bool LatentObjective::bears_single(const Query& query, const Point& point) {
  constexpr double kMostDisagreement = 0.1;  // The mean relative error of an entry.
  constexpr double kAgainstZeroOverZero = 1e-300;
  if (model_.spec().solver.precision == Precision::double_only) return false;
  const Evaluation found = evaluate_in(true, query, point);
  if (found.rounding == 0) return false;
  const Evaluation exact = evaluate_in(false, query, point);
  const Eigen::ArrayXd error = (found.theta_gradient - exact.theta_gradient).cwiseAbs();
  return (error / (exact.theta_gradient.array().abs() + error + kAgainstZeroOverZero)).mean() < kMostDisagreement;
}

Pass LatentObjective::begin_pass(const Request& request) {
  // Other intervals than the gaussian's need quadrature, which would take longer than a small fit. Only --test asks.
  if (request.query.output == Output::scores)
    return begin_scoring(model_, request.point,
                         request.query.rows == RowSet::test || likelihood_of(model_.spec()).is_gaussian());
  Pass pass = model_.begin(request);
  if (cluster_.is_root() && model_.spec().solver.precision == Precision::mixed && request.allows_single &&
      !pass.is_single && !std::exchange(has_noted_double_, true))
    observer_.on_note("single precision would be too coarse here, so passes are in double for as long as that holds.");
  return pass;
}

}  // namespace lgm
