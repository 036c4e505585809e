#include "train/latent_objective.hpp"

#include "core/linalg.hpp"

namespace lgm {

void LatentObjective::begin_iteration(const Stage& stage) {
  DistributedObjective::begin_iteration(stage);
  of_minibatch_steps_.reset();
}

Evaluation LatentObjective::evaluate(const Query& query, const Point& point) {
  if (query.wants_risks()) return evaluate_on_ranks({query, point, Precision::double_only});
  const Precision allowed = model_.spec().solver.precision;
  if (allowed == Precision::mixed && query.batch.rows > 0 && query.wants_theta_gradient())
    return evaluate_minibatch_step(query, point);
  return evaluate_in(allowed, query, point);
}

/// Replaces the factor of q's covariance V by an upper triangular one, which halves the size of the broadcast.
Evaluation LatentObjective::evaluate_in(Precision precision, const Query& query, const Point& point) {
  if (point.form != CovarianceForm::full || is_upper(point.cov_factor))
    return evaluate_on_ranks({query, point, precision});
  return evaluate_on_ranks({query, {point.form, point.mean, upper_factor(point.cov_factor), point.theta}, precision});
}

/// Adam scales each entry of the gradient up to a full step, however small it is, so rounding that is harmless to the
/// loss can still steer theta. The first batch of an iteration is evaluated twice, in mixed and in double precision, to
/// decide which the iteration's other batches use.
Evaluation LatentObjective::evaluate_minibatch_step(const Query& query, const Point& point) {
  constexpr double kMostDisagreement = 1e-2;  // The mean relative error of an entry.
  constexpr double kAgainstZeroOverZero = 1e-300;
  Evaluation found = evaluate_in(of_minibatch_steps_.value_or(Precision::mixed), query, point);
  if (of_minibatch_steps_ || found.rounding == 0) return found;
  Evaluation exact = evaluate_in(Precision::double_only, query, point);
  const Eigen::ArrayXd error = (found.theta_gradient - exact.theta_gradient).cwiseAbs();
  const double disagreement = (error / (exact.theta_gradient.array().abs() + error + kAgainstZeroOverZero)).mean();
  of_minibatch_steps_ = disagreement < kMostDisagreement ? Precision::mixed : Precision::double_only;
  return exact;
}

Pass LatentObjective::begin_pass(const Request& request) {
  Pass pass = model_.begin(request);
  if (cluster_.is_root() && request.precision == Precision::mixed && !pass.is_single &&
      !std::exchange(has_noted_double_, true))
    observer_.on_note("single precision would be too coarse here, so passes are in double for as long as that holds.");
  return pass;
}

}  // namespace lgm
