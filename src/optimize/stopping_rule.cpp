#include "optimize/stopping_rule.hpp"

namespace lgm {

Progress StoppingRule::without_step(const Iterate& iterate) const {
  constexpr double kUnreachableNoises = 100;  // A line search cannot detect a gain below this multiple of the noise.
  const bool is_close = iterate.remaining < std::max(tolerance, kUnreachableNoises * iterate.noise());
  return is_close ? Progress::converged : Progress::stalled;
}

Progress StoppingRule::after_step(const Iterate& iterate, double before, StallCount& stall,
                                  std::optional<double> least_resolved) const {
  constexpr Index kMostIdleSteps = 12;
  constexpr double kClearlyLess = 0.9;
  if (iterate.remaining < std::max(tolerance, least_resolved.value_or(iterate.at.rounding))) return Progress::converged;
  const bool is_new_low = !stall.least_remaining || iterate.remaining < kClearlyLess * *stall.least_remaining;
  if (is_new_low) stall.least_remaining = iterate.remaining;
  const bool has_gained = is_new_low || iterate.objective() < before - iterate.noise();
  stall.idle_steps = has_gained ? 0 : stall.idle_steps + 1;
  return stall.idle_steps < kMostIdleSteps ? Progress::moving : without_step(iterate);
}

}  // namespace lgm
