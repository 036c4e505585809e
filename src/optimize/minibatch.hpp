#pragma once

#include "optimize/minibatch_state.hpp"
#include "optimize/optimizer.hpp"

namespace lgm {

/// A score is the loss for each validation row at a review.
struct MinibatchMemory {
  MinibatchState latest;
  Index steps = 0;
  Index slowdowns = 0;  ///< How often the rate has been halved.
  Index next_review = 0;
  std::optional<double> first_score;
  Point best;
  double best_score = kInfinity;
  Index best_steps = 0;
  /// It is set in the final phase, which takes in the validation rows and ends after this step.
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

/// Learns q and theta together on minibatches. Its iterate is a running mean of where the batches lead, which is good
/// at any moment, and until it ends its objective is an estimate from the batches.
///
/// It halves its rate whenever the loss on the validation rows stops falling, and ends at the best point when that no
/// longer helps. If the problem's rows leave the validation rows out, a final phase takes them in.
class Minibatch final : public OptimizerWith<MinibatchMemory> {
 public:
  using Memory = MinibatchMemory;
  /// With `only_warms_up` it takes a few steps and ends.
  Minibatch(const Problem& problem, Index training_rows, bool only_warms_up)
      : problem_(problem), training_rows_(training_rows), only_warms_up_(only_warms_up) {}

  Iterate initialize(Point point, Memory& memory, ObjectiveFunction& function) const override;
  Progress advance(Iterate& iterate, Memory& memory, ObjectiveFunction& function) const override;

 private:
  /// The posterior given one batch is a safe start, since the steps towards it are checked.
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
