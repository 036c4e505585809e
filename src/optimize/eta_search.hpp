#pragma once

#include "optimize/lbfgs.hpp"

namespace lgm {

struct EtaSearchMemory {
  LbfgsMemory lbfgs;
  double eta = 1;
  bool goes_down = false;
  Point best;
  double best_eta = 1;
  double best_score = kInfinity;

  static void fields(auto& self, auto visit) {
    LbfgsMemory::fields(self.lbfgs, visit);
    visit("eta", self.eta);
    visit("goes_down", self.goes_down);
    visit("best", self.best);
    visit("best_eta", self.best_eta);
    visit("best_score", self.best_score);
  }
};

/// Chooses eta where whole passes are affordable. It fits q on the fitting rows at eta = 1, 4, 16 and so on, for as
/// long as the Bayes risk on the validation rows falls. If 4 is no better than 1, it goes on to 1/4 and below instead.
class EtaSearch final : public OptimizerWith<EtaSearchMemory> {
 public:
  using Memory = EtaSearchMemory;
  explicit EtaSearch(const Problem& problem) : problem_(problem) {}

  Iterate initialize(Point point, Memory& memory, ObjectiveFunction& function) const override;
  Progress advance(Iterate& iterate, Memory& memory, ObjectiveFunction& function) const override;

 private:
  [[nodiscard]] Problem problem_at(double eta) const;

  Problem problem_;
};

}  // namespace lgm
