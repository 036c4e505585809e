#include "optimize/profiled.hpp"

#include "optimize/natural_gradient.hpp"

namespace lgm {
namespace {

constexpr struct {
  double loosest_inner_tolerance = 1e-2;  ///< In nats.
  double inner_tolerance_share = 1e-3;    ///< q is fitted to this share of what is left to gain in theta.
  /// L-BFGS can overstate the curvature in a direction that it has not tried. So `remaining` is also estimated as
  /// slope^2 / untried_curvature, from the steepest slope per unit of scale.
  double untried_curvature = 100;
  double untried_tolerances = 2;  ///< That estimate is capped at this many tolerances.
  double stall_tolerances = 3;    ///< A stall within this many tolerances counts as convergence.
  Index flat_window = 10;         ///< In steps.
  /// The predictions have settled if, in that window, the Bayes risk and the objective change by at most so many
  /// tolerances a row.
  double settled_risk_tolerances = 10;
  double settled_gain_tolerances = 30;
  double loosest_settled_tolerance = 1e-4;
  double least_revival_gain = 0.1;  ///< In nats.
} kProfiled;

}  // namespace

Iterate Profiled::fit_q(Point point, ObjectiveFunction& function, double tolerance) const {
  Problem inner = problem_;
  // Without the curvature between its blocks, q converges too slowly for more.
  inner.tolerance = point.blocks() > 1 ? std::max(tolerance, problem_.tolerance) : tolerance;
  Iterate iterate = NaturalGradient(inner, Output::all_gradients).solve(std::move(point), function);
  if (!iterate.at.is_finite()) return iterate;
  const bool has_stepped = iterate.at.theta_gradient.size() > 0;
  if (!has_stepped) iterate.at = function.evaluate(problem_.query(Output::all_gradients), iterate.point);
  if (iterate.at.is_finite())
    iterate.regularizer += function.theta_penalty(iterate.point.theta, iterate.at.theta_gradient);
  return iterate;
}

void Profiled::compute_direction(Iterate& iterate, Memory& memory, ObjectiveFunction& function,
                                 const Vector& change) const {
  const ParameterBounds bounds = function.bounds(iterate.point.theta, problem_.loss.objective);
  Vector downhill = -iterate.at.theta_gradient;
  keep_feasible(bounds, iterate.point.theta, downhill);
  if (change.size() > 0) memory.pairs.add(change, -downhill - memory.gradient);
  memory.gradient = -downhill;
  memory.direction = direction_in_bounds(memory.pairs, bounds, iterate.point.theta, memory.gradient);
  const double steepest = bounds.scale.cwiseProduct(downhill).cwiseAbs().maxCoeff();
  const double untried =
      std::min(square(steepest) / kProfiled.untried_curvature, kProfiled.untried_tolerances * problem_.tolerance);
  iterate.remaining = std::max(std::abs(downhill.dot(memory.direction)) / 2, untried);
}

Iterate Profiled::initialize(Point point, Memory& memory, ObjectiveFunction& function) const {
  Iterate iterate = fit_q(std::move(point), function, kProfiled.loosest_inner_tolerance);
  if (iterate.at.is_finite()) compute_direction(iterate, memory, function);
  return iterate;
}

/// Inducing inputs can go on lowering the objective long after the predictions have settled. With so few rows none is
/// held out, so the Bayes risk on the training rows shows when they have.
bool Profiled::has_flattened(const Iterate& iterate, Memory& memory, ObjectiveFunction& function) const {
  const auto with_latest = [](const Vector& recent, double latest) {
    return joined(recent.tail(std::min(recent.size(), kProfiled.flat_window)), Vector::Constant(1, latest));
  };
  const StoppingRule rule{problem_.tolerance};
  const Vector& objectives = memory.recent_objectives = with_latest(memory.recent_objectives, iterate.objective());
  if (objectives.size() <= kProfiled.flat_window) return false;
  const double gain = (objectives[0] - iterate.objective()) / iterate.at.rows;
  if (!rule.is_worthwhile(gain)) return true;
  const ParameterBounds bounds = function.bounds(iterate.point.theta, problem_.loss.objective);
  if (bounds.scale.tail(bounds.local).isZero(0)) return false;
  const Evaluation at = function.evaluate({{Objective::direct}, Output::loss, problem_.rows}, iterate.point);
  const Vector& risks =
      memory.recent_risks.emplace(with_latest(memory.recent_risks.value_or(Vector()), at.loss / at.rows));
  const StoppingRule settled{std::min(problem_.tolerance, kProfiled.loosest_settled_tolerance)};
  return risks.size() > kProfiled.flat_window && !settled.is_worthwhile(gain / kProfiled.settled_gain_tolerances) &&
         !settled.is_worthwhile((risks.maxCoeff() - risks.minCoeff()) / kProfiled.settled_risk_tolerances);
}

Progress Profiled::advance(Iterate& iterate, Memory& memory, ObjectiveFunction& function) const {
  const Progress progress = descend(iterate, memory, function);
  if (progress == Progress::moving) return progress;
  for (const Vector& theta : function.revivals(iterate.point.theta)) {
    Iterate trial = fit_q(function.transport(iterate.point, theta), function, kProfiled.loosest_inner_tolerance);
    if (!(trial.objective() < iterate.objective() - kProfiled.least_revival_gain - iterate.noise())) continue;
    iterate = std::move(trial);
    memory = {};
    compute_direction(iterate, memory, function);
    return Progress::moving;
  }
  return progress;
}

Progress Profiled::descend(Iterate& iterate, Memory& memory, ObjectiveFunction& function) const {
  const StoppingRule at_stall{kProfiled.stall_tolerances * problem_.tolerance};
  const ParameterBounds bounds = function.bounds(iterate.point.theta, problem_.loss.objective);
  const double before = iterate.objective();
  const double accuracy = std::min(kProfiled.inner_tolerance_share * std::max(iterate.remaining, problem_.tolerance),
                                   kProfiled.loosest_inner_tolerance);
  Iterate trial;
  const auto value_at = [&](double step) {
    const Vector theta = bounds.clip(iterate.point.theta + step * memory.direction);
    trial = fit_q(function.transport(iterate.point, theta), function, accuracy);
    return trial.objective();
  };
  const double slope = memory.direction.dot(memory.gradient);
  if (!line_search(before, slope, iterate.noise(), trusted_step(bounds, memory.direction), value_at)) {
    if (memory.pairs.empty()) return StoppingRule{kInfinity}.without_step(iterate);
    memory.pairs.clear();
    compute_direction(iterate, memory, function);
    return descend(iterate, memory, function);
  }
  const Vector change = trial.point.theta - iterate.point.theta;
  iterate = std::move(trial);
  compute_direction(iterate, memory, function, change);
  if (has_flattened(iterate, memory, function)) return Progress::converged;
  const Progress progress = StoppingRule{problem_.tolerance}.after_step(iterate, before, memory.stall);
  return progress == Progress::stalled ? at_stall.without_step(iterate) : progress;
}

}  // namespace lgm
