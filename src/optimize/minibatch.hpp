#pragma once

#include "optimize/minibatch_state.hpp"
#include "optimize/optimizer.hpp"

namespace lgm {

/// A review is a periodic evaluation on the validation rows, and its score is their mean loss.
struct MinibatchMemory {
  MinibatchState latest;
  Index steps = 0;
  Index slowdowns = 0;  ///< How often the rate has been halved.
  Index next_review = 0;
  std::optional<double> first_score;
  Point best;
  double best_score = kInfinity;
  Index best_steps = 0;
  /// The last step of the final phase, which also trains on the validation rows. It is unset before that phase.
  std::optional<Index> last_step;

  static void fields(auto& self, auto visit) {
    visit("walker", self.latest);
    visit("steps", self.steps);
    visit("slowdowns", self.slowdowns);
    visit("next_review", self.next_review);
    visit("first_score", self.first_score);
    visit("best", self.best);
    visit("best_score", self.best_score);
    visit("best_steps", self.best_steps);
    visit("last_step", self.last_step);
  }
};

/// Learns q and theta together on minibatches. Its iterate is a running average of the steps' points, so it is usable
/// whenever training stops. Until the stage ends, its objective is an estimate from the batches.
///
/// It halves its rate whenever the loss on the validation rows stops falling, and ends at the best point when that no
/// longer helps. If the problem's rows leave the validation rows out, a final phase trains on them too.
class Minibatch final : public OptimizerWith<MinibatchMemory> {
 public:
  using Memory = MinibatchMemory;
  /// With `only_warms_up` it takes a few steps and ends.
  Minibatch(const Problem& problem, Index training_rows, bool only_warms_up)
      : problem_(problem), training_rows_(training_rows), only_warms_up_(only_warms_up) {}

  Iterate initialize(Point point, Memory& memory, ObjectiveFunction& function) const override;
  Progress advance(Iterate& iterate, Memory& memory, ObjectiveFunction& function) const override;

 private:
  /// Fits q to one batch by natural gradient. That is a safe start, because its steps are checked against the
  /// objective.
  [[nodiscard]] Iterate fit_to_batch(const Batch& batch, Point point, ObjectiveFunction& function) const;
  /// Takes the several steps of one iteration.
  void take_steps(Iterate& iterate, Memory& memory, ObjectiveFunction& function) const;
  /// Scores the iterate on the validation rows, and returns whether to go on.
  bool review(const Iterate& iterate, Memory& memory, ObjectiveFunction& function) const;
  void begin_final_phase(Memory& memory) const;

  Problem problem_;
  Index training_rows_;
  bool only_warms_up_;
};

}  // namespace lgm
