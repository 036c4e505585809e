#pragma once

#include "optimize/lbfgs.hpp"

namespace lgm {

/// Decides whether a predictive objective may move theta, which overfits small data. On the fitting rows it first
/// fits q alone, then q and theta together for as long as the validation rows gain. It ends at the best point of the
/// second phase if that is clearly better, and otherwise with theta as it was.
class HeldOut final : public Optimizer {
 public:
  explicit HeldOut(Problem problem);

  [[nodiscard]] State start(Point point, const Landscape& landscape) const override;
  Progress step(State& state, const Landscape& landscape) const override;

 private:
  Problem problem_;
  Lbfgs of_q_;
  Lbfgs of_both_;
};

}  // namespace lgm
