#pragma once

#include "optimize/problem.hpp"

namespace lgm {

enum class Progress { moving, converged, stalled };

/// What the rule remembers in order to notice a run of steps that gain nothing.
struct StallCount {
  std::optional<double> least_remaining;
  Index idle_steps = 0;

  static void fields(auto& self, auto visit) {
    visit("least_remaining", self.least_remaining);
    visit("idle_steps", self.idle_steps);
  }
};

/// Decides from --tolerance when a stage ends. A stage that can estimate what is left to gain ends when that is under
/// the tolerance, in nats over all the rows. A stage that cannot estimate it ends when its recent gain for each row or
/// token is too small.
struct StoppingRule {
  double tolerance;

  /// The verdict after a step that started at the objective `before`. `remaining` means nothing below
  /// `least_resolved`, which by default is the rounding of the loss.
  Progress after_step(const Iterate& iterate, double before, StallCount& stall,
                      std::optional<double> least_resolved = {}) const;
  /// The verdict when no step lowers the objective: converged if little is left to gain, and otherwise stalled.
  [[nodiscard]] Progress without_step(const Iterate& iterate) const;

  /// Whether a gain for each row or token is worth more steps.
  [[nodiscard]] bool is_worthwhile(double gain, double rows = 1) const { return gain > tolerance * rows; }
  /// The same for an iteration of LDA, which has ten passes.
  [[nodiscard]] bool is_worthwhile_for_lda(double gain) const { return gain > 10 * tolerance; }
  /// What the minibatch optimiser must gain between two reviews, which lie a fifth of all its steps apart. At the
  /// default tolerance, that is 0.002 nats per row or 1% of the total gain, whichever is more.
  [[nodiscard]] double least_gain_of_minibatches(double total_gain) const {
    return tolerance * std::max(20.0, 100 * total_gain);
  }
};

}  // namespace lgm
