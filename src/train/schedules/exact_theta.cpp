#include "train/schedules/exact_theta.hpp"

#include "optimize/natural_gradient.hpp"

namespace lgm {
namespace {

Point prior_at(Index size, Vector theta) {
  return {CovarianceForm::full, Vector::Zero(size), Matrix::Identity(size, size), std::move(theta)};
}

}  // namespace

Iterate ExactTheta::initialize(Point point, Memory& /*memory*/, ObjectiveFunction& function) const {
  return Iterate::of(prior_at(point.size(), search_from_(point.theta)->best_optimum()), problem_,
                     problem_.query(Output::loss), function);
}

Progress ExactTheta::advance(Iterate& iterate, Memory& memory, ObjectiveFunction& function) const {
  auto [theta, has_ended] = search_from_(iterate.point.theta)->refine(memory.pairs, problem_.tolerance);
  iterate = NaturalGradient(problem_).solve(prior_at(iterate.point.size(), std::move(theta)), function);
  if (has_ended) return Progress::converged;
  iterate.remaining = kInfinity;
  return Progress::moving;
}

}  // namespace lgm
