#pragma once

#include "optimize/optimizer.hpp"
#include "optimize/penalty.hpp"
#include "optimize/quasi_newton.hpp"

namespace lgm {

/// The variables are the mean, the entries of V's factor, and then theta if it is learned.
struct LbfgsMemory {
  Vector gradient;  ///< The gradient of the objective F plus the penalty.
  Vector direction;
  CurvaturePairs pairs;
  StallCount stall;
  // The state of the augmented Lagrangian that enforces the constraints; see Penalty.
  Multipliers multipliers;
  double kappa = 0;
  double penalty = 0;
  double violation = kInfinity;  ///< At the last update of the multipliers.

  static void fields(auto& self, auto visit) {
    visit("gradient", self.gradient);
    visit("direction", self.direction);
    visit("pairs", self.pairs);
    StallCount::fields(self.stall, visit);
    visit("multipliers", self.multipliers);
    visit("kappa", self.kappa);
    visit("penalty", self.penalty);
    visit("violation", self.violation);
  }
};

/// Preconditioned L-BFGS on q, and on theta too if it `learns_theta`. It serves where natural gradient cannot: under
/// `direct` and `surrogate`, and where only the diagonal of the curvature is known.
class Lbfgs final : public OptimizerWith<LbfgsMemory> {
 public:
  using Memory = LbfgsMemory;
  explicit Lbfgs(const Problem& problem, bool learns_theta = false) : problem_(problem), learns_theta_(learns_theta) {}

  Iterate initialize(Point point, Memory& memory, ObjectiveFunction& function) const override;
  Progress advance(Iterate& iterate, Memory& memory, ObjectiveFunction& function) const override;

 private:
  [[nodiscard]] Iterate evaluated(Point point, ObjectiveFunction& function) const;
  /// Puts the gradient and the next direction into the memory, and sets `remaining`. `change` is the last step.
  void compute_direction(Iterate& iterate, Memory& memory, ObjectiveFunction& function,
                         const Vector& change = {}) const;
  /// One line search on F + penalty.
  Progress descend(Iterate& iterate, Memory& memory, ObjectiveFunction& function) const;
  /// The outer step of the augmented Lagrangian, once `descend` has ended with the verdict `inner`.
  Progress update_multipliers(Iterate& iterate, Memory& memory, ObjectiveFunction& function, Progress inner) const;

  Problem problem_;
  bool learns_theta_;
};

}  // namespace lgm
