#pragma once

#include "optimize/optimizer.hpp"
#include "optimize/quasi_newton.hpp"

namespace lgm {

struct NaturalGradientMemory {
  Vector mean_step;  ///< Newton's step in the mean.
  /// R'PR for the target precision P, which is I at the optimum. R is the factor of V. It is one column for a diagonal
  /// V, and absent for a point estimate.
  std::optional<Matrix> precision_ratio;
  double step = 1;  ///< The share of the way to the target that is tried first.
  StallCount stall;
  /// Where q has blocks, the curvature between them is unknown, so L-BFGS learns it from the steps of the mean.
  std::optional<CurvaturePairs> pairs;

  static void fields(auto& self, auto visit) {
    visit("mean_step", self.mean_step);
    visit("precision_ratio", self.precision_ratio);
    visit("step", self.step);
    visit("pairs", self.pairs);
    StallCount::fields(self.stall, visit);
  }
};

/// Natural-gradient steps for `elbo`, `collapsed` and `joint`, which need full curvature matrices. With G as in
/// Evaluation and S = G + I / eta, a step moves the mean towards Newton's m - S^-1 grad, and the precision towards eta
/// S, both within the constraints. It halves the step if that would raise the objective F. With a gaussian likelihood
/// one step is exact.
class NaturalGradient final : public OptimizerWith<NaturalGradientMemory> {
 public:
  using Memory = NaturalGradientMemory;
  /// `output` says what each step's pass computes.
  explicit NaturalGradient(const Problem& problem, Output output = Output::q_gradient)
      : problem_(problem), output_(output) {}

  Iterate initialize(Point point, Memory& memory, ObjectiveFunction& function) const override;
  Progress advance(Iterate& iterate, Memory& memory, ObjectiveFunction& function) const override;
  /// Takes all the steps at once, but at most 100.
  [[nodiscard]] Iterate solve(Point point, ObjectiveFunction& function) const;

 private:
  /// Puts the full step into the memory, and sets `remaining`.
  void compute_direction(Iterate& iterate, Memory& memory) const;
  void compute_direction_by_blocks(Iterate& iterate, Memory& memory) const;

  Problem problem_;
  Output output_;
};

}  // namespace lgm
