#pragma once

#include "optimize/optimizer.hpp"

namespace lgm {

/// Learns q and theta together on minibatches. Its point is a running mean of where the batches lead, which is good
/// at any moment, and until it ends its objective is an estimate from the batches.
///
/// It halves its rate whenever the loss on the validation rows stops falling, and ends at the best point when that no
/// longer helps. If the problem's rows leave the validation rows out, a last stretch takes them in.
class Stochastic final : public Optimizer {
 public:
  /// With `only_warms_up` it takes a few steps and ends.
  Stochastic(const Problem& problem, Index training_rows, bool only_warms_up = false)
      : problem_(problem), training_rows_(training_rows), only_warms_up_(only_warms_up) {}

  [[nodiscard]] State start(Point point, const Landscape& landscape) const override;
  Progress step(State& state, const Landscape& landscape) const override;

 private:
  /// The posterior given one batch: a safe start, since its steps are checked.
  [[nodiscard]] State fitted_to(const Batch& batch, Point point, const Landscape& landscape) const;
  void walk(State& state, const Landscape& landscape) const;
  /// Whether to go on.
  bool review(State& state, const Landscape& landscape) const;

  Problem problem_;
  Index training_rows_;
  bool only_warms_up_;
};

}  // namespace lgm
