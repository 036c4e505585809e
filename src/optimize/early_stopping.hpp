#pragma once

#include "optimize/lbfgs.hpp"

namespace lgm {

/// The second phase, in which theta moves. Its scores are validation losses for each row.
struct ThetaSearch {
  Point chosen;
  double score_to_beat = kInfinity;
  double least_score = kInfinity;
  Index idle_steps = 0;

  static void fields(auto& self, auto visit) {
    visit("chosen", self.chosen);
    visit("to_beat", self.score_to_beat);
    visit("least", self.least_score);
    visit("idle_steps", self.idle_steps);
  }
};

struct EarlyStoppingMemory {
  LbfgsMemory lbfgs;
  std::optional<ThetaSearch> search;

  static void fields(auto& self, auto visit) {
    LbfgsMemory::fields(self.lbfgs, visit);
    visit("search", self.search);
  }
};

/// Decides whether a predictive objective may move theta, which overfits small data. On the fitting rows it first
/// fits q alone, then q and theta together for as long as the validation rows gain. It ends at the best point of the
/// second phase if that is clearly better, and otherwise with theta as it was.
class EarlyStopping final : public OptimizerWith<EarlyStoppingMemory> {
 public:
  using Memory = EarlyStoppingMemory;
  explicit EarlyStopping(const Problem& problem) : problem_(problem), of_q_(problem), of_both_(problem, true) {}

  Iterate initialize(Point point, Memory& memory, ObjectiveFunction& function) const override {
    return of_q_.initialize(std::move(point), memory.lbfgs, function);
  }
  Progress advance(Iterate& iterate, Memory& memory, ObjectiveFunction& function) const override;

 private:
  Problem problem_;
  Lbfgs of_q_;
  Lbfgs of_both_;
};

}  // namespace lgm
