#include "optimize/lbfgs.hpp"

#include "optimize/local_model.hpp"

namespace lgm {
namespace {

constexpr struct {
  /// With V = RR', R = 0 is a saddle point of the surrogate, and a posterior's R is close to it. So R starts where a
  /// row's latent variance a'Va is about this large.
  double surrogate_variance = 0.3;
  /// With only the diagonal of the curvature, `remaining` is underestimated along correlated features, so the tolerance
  /// is multiplied by this.
  double diagonal_tolerance_share = 1e-3;
  /// If `remaining` is below this share of the tolerance, no step is tried.
  double negligible_share = 1e-3;

  double first_kappa = 30;  ///< The penalty weight kappa starts at this many nats, divided by eta.
  double most_kappa = 1e10;
  double kappa_growth = 4;  ///< Kappa grows by this factor unless the violation has fallen by it.
  double feasible_violation = 1e-5;
} kLbfgs;

Penalty penalty_at(const Problem& problem, const Point& point, const LbfgsMemory& memory) {
  return {problem.constraints, point, memory.multipliers, memory.kappa};
}

}  // namespace

Iterate Lbfgs::evaluated(Point point, ObjectiveFunction& function) const {
  Query query = problem_.query(learns_theta_ ? Output::all_gradients : Output::q_gradient);
  query.with_mean_curvature = is_predictive(problem_.loss.objective) || !problem_.loss.is_plain();
  return Iterate::of(std::move(point), problem_, query, function);
}

Iterate Lbfgs::initialize(Point point, Memory& memory, ObjectiveFunction& function) const {
  const Constraints& set = problem_.constraints;
  const bool is_surrogate = problem_.loss.objective == Objective::surrogate;
  Iterate iterate = evaluated(set.project(std::move(point)), function);
  if (!iterate.at.is_finite()) return iterate;
  Point better = iterate.point;
  if (is_surrogate && better.form != CovarianceForm::point) {
    const double sd = std::sqrt(kLbfgs.surrogate_variance * iterate.at.rows / iterate.at.mean_curvature.trace());
    better.cov_factor = better.form == CovarianceForm::full
                            ? Matrix(sd * Matrix::Identity(better.size(), better.size()))
                            : Matrix::Constant(better.size(), 1, sd);
  } else if (better.form == CovarianceForm::diagonal && !is_predictive(problem_.loss.objective)) {
    // This is the fixed point of mean field.
    better.cov_factor = (problem_.eta * iterate.at.curvature.diagonal().array().max(0) + 1).rsqrt();
  }
  if (better.cov_factor != iterate.point.cov_factor) {
    Iterate trial = evaluated(set.project(std::move(better)), function);
    if (trial.objective() < iterate.objective() || (is_surrogate && trial.at.is_finite())) iterate = std::move(trial);
  }
  memory = {.kappa = kLbfgs.first_kappa / problem_.eta};
  compute_direction(iterate, memory, function);
  return iterate;
}

void Lbfgs::compute_direction(Iterate& iterate, Memory& memory, ObjectiveFunction& function,
                              const Vector& change) const {
  const Penalty penalty = penalty_at(problem_, iterate.point, memory);
  const LocalModel model(problem_, iterate.point, iterate.at, penalty);
  const Index of_q = model.gradient().size();
  const Index of_theta = iterate.at.theta_gradient.size();
  Vector gradient = joined(model.gradient(), iterate.at.theta_gradient);
  ParameterBounds bounds;
  if (learns_theta_) {
    bounds = function.bounds(iterate.point.theta, problem_.loss.objective);
    Vector downhill = -gradient.tail(of_theta);
    keep_feasible(bounds, iterate.point.theta, downhill);
    gradient.tail(of_theta) = -downhill;
  }
  if (change.size() > 0) memory.pairs.add(change, gradient - memory.gradient);
  // The initial inverse Hessian in theta: the loss's curvature is about one nat per row, per unit of scale squared.
  const Vector theta_compliance = bounds.scale.cwiseAbs2() * (2 / iterate.at.rows);
  memory.direction = memory.pairs.direction(gradient, [&](const Vector& along) {
    return joined(model.precondition(along.head(of_q)), theta_compliance.cwiseProduct(along.tail(of_theta)));
  });
  keep_feasible(bounds, iterate.point.theta, memory.direction.tail(of_theta));
  iterate.remaining = std::abs(gradient.dot(memory.direction)) / 2;
  memory.gradient = std::move(gradient);
  memory.penalty = penalty.value;
}

Progress Lbfgs::descend(Iterate& iterate, Memory& memory, ObjectiveFunction& function) const {
  const Point& from = iterate.point;
  const bool lacks_curvature = from.size() > 1 && !iterate.at.curvature.has_off_diagonal();
  const StoppingRule rule{problem_.tolerance * (lacks_curvature ? kLbfgs.diagonal_tolerance_share : 1)};
  if (iterate.remaining < kLbfgs.negligible_share * rule.tolerance) return Progress::converged;
  const Vector theta_direction = memory.direction.tail(iterate.at.theta_gradient.size());
  const ParameterBounds bounds =
      learns_theta_ ? function.bounds(from.theta, problem_.loss.objective) : ParameterBounds();
  const double before = iterate.objective() + memory.penalty;
  Iterate trial;
  Vector change;
  const auto value_at = [&](double step) {
    change = step * memory.direction;
    Point point = from;
    point.mean += change.head(from.size());
    point.cov_factor.reshaped() += change.segment(from.size(), from.cov_factor.size());
    if (learns_theta_) {
      point.theta = bounds.clip(from.theta + step * theta_direction);
      change.tail(from.theta.size()) = point.theta - from.theta;
    }
    trial = evaluated(std::move(point), function);
    return trial.objective() + penalty_at(problem_, trial.point, memory).value;
  };
  const double slope = memory.direction.dot(memory.gradient);
  if (!line_search(before, slope, iterate.noise(), trusted_step(bounds, theta_direction), value_at)) {
    const Progress verdict = StoppingRule{problem_.tolerance}.without_step(iterate);
    if (memory.pairs.empty() || verdict == Progress::converged) return verdict;
    memory.pairs.clear();
    compute_direction(iterate, memory, function);
    return descend(iterate, memory, function);
  }
  iterate = std::move(trial);
  compute_direction(iterate, memory, function, change);
  return rule.after_step(iterate, before - memory.penalty, memory.stall);
}

Progress Lbfgs::update_multipliers(Iterate& iterate, Memory& memory, ObjectiveFunction& function,
                                   Progress inner) const {
  Penalty penalty = penalty_at(problem_, iterate.point, memory);
  const bool is_feasible = penalty.violation < kLbfgs.feasible_violation;
  if (is_feasible || memory.kappa > kLbfgs.most_kappa / problem_.eta) {
    const double remaining = iterate.remaining;
    iterate = evaluated(problem_.constraints.project(iterate.point), function);
    iterate.remaining = remaining;
    return is_feasible ? inner : Progress::stalled;
  }
  if (penalty.violation > memory.violation / kLbfgs.kappa_growth) {
    memory.kappa *= kLbfgs.kappa_growth;
    memory.pairs.clear();
  }
  memory.violation = penalty.violation;
  memory.multipliers = std::move(penalty.updated);
  memory.stall.least_remaining.reset();
  compute_direction(iterate, memory, function);
  return Progress::moving;
}

Progress Lbfgs::advance(Iterate& iterate, Memory& memory, ObjectiveFunction& function) const {
  const Progress progress = descend(iterate, memory, function);
  if (progress == Progress::moving || !problem_.constraints.any()) return progress;
  return update_multipliers(iterate, memory, function, progress);
}

}  // namespace lgm
