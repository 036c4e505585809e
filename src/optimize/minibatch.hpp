#pragma once

#include "optimize/minibatch_state.hpp"
#include "optimize/stage.hpp"

namespace lgm {

/// A score is the Bayes risk on the validation rows, and a review decides from the scores whether the loss is flat.
struct MinibatchMemory {
  MinibatchState latest;
  Index steps = 0;
  Index batch_rows = 0;
  Index slowdowns = 0;  ///< How often the rate has been halved.
  Index failures = 0;   ///< How many of those times a batch's loss was not finite.
  Index next_review = 0;
  Index next_precision_check = 0;
  bool is_rough = false;
  std::optional<Vector> least_scores;  ///< After each iteration, the least score so far.
  Point best;
  Index best_steps = 0;
  /// The last step of the final phase, which also trains on the validation rows. It is unset before that phase.
  std::optional<Index> last_step;
  // The rest serves --eta auto.
  std::optional<double> eta;
  std::optional<double> best_eta;
  std::optional<double> reviewed_score;
  std::optional<double> reviewed_fit;  ///< The same risk on a fixed sample of the fitting rows.

  static void fields(auto& self, auto visit) {
    visit("latest", self.latest);
    visit("steps", self.steps);
    visit("batch_rows", self.batch_rows);
    visit("slowdowns", self.slowdowns);
    visit("failures", self.failures);
    visit("next_review", self.next_review);
    visit("next_precision_check", self.next_precision_check);
    visit("is_rough", self.is_rough);
    visit("least_scores", self.least_scores);
    visit("best", self.best);
    visit("best_steps", self.best_steps);
    visit("last_step", self.last_step);
    visit("eta", self.eta);
    visit("best_eta", self.best_eta);
    visit("reviewed_score", self.reviewed_score);
    visit("reviewed_fit", self.reviewed_fit);
  }
};

/// Learns q and theta together on minibatches of the fitting rows. Its iterate is a running average of the steps'
/// points, so it is usable whenever training stops. Its objective is an estimate from the batches.
///
/// The batches grow as the validation loss falls more slowly. When that loss is flat the rate is halved, and when that
/// no longer helps the stage ends at the best point. Under `direct`, a final phase trains on the validation rows too.
class Minibatch final : public OptimizerWith<MinibatchMemory> {
 public:
  using Memory = MinibatchMemory;
  /// Under Method::minibatch_warm_up it takes a few steps and ends.
  Minibatch(const Stage& stage, Index training_rows)
      : problem_(stage.problem),
        training_rows_(training_rows),
        only_warms_up_(stage.method == Method::minibatch_warm_up),
        learns_eta_(stage.learns_eta),
        most_steps_(stage.most_steps),
        score_before_(stage.score_before) {}

  Iterate initialize(Point point, Memory& memory, ObjectiveFunction& function) const override;
  Progress advance(Iterate& iterate, Memory& memory, ObjectiveFunction& function) const override;

 private:
  /// Fits q to one batch by natural gradient. That is a safe start, because its steps are checked against the
  /// objective.
  [[nodiscard]] Iterate fit_to_batch(const Batch& batch, Point point, ObjectiveFunction& function) const;
  /// The problem with the present eta and rows.
  [[nodiscard]] Problem present_problem(const Memory& memory) const;
  /// Takes the several steps of one iteration.
  void take_steps(Iterate& iterate, Memory& memory, ObjectiveFunction& function) const;
  /// What the scores have gained since the last review, in multiples of the least gain that is worth going on for.
  [[nodiscard]] double recent_gain(const Memory& memory) const;
  void review(const Iterate& iterate, Memory& memory, ObjectiveFunction& function) const;
  [[nodiscard]] double passes_left(const Memory& memory) const;

  Problem problem_;
  Index training_rows_;
  bool only_warms_up_;
  bool learns_eta_;
  Index most_steps_;
  std::optional<double>
      score_before_;  ///< The score of the starting point, which the stage keeps if it finds no better.
};

}  // namespace lgm
