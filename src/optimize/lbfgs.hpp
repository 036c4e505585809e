#pragma once

#include "optimize/optimizer.hpp"

namespace lgm {

/// Preconditioned L-BFGS on the mean and the root of V, and on theta too if it `learns_theta`. It serves where
/// natural gradient cannot: `direct`, `surrogate`, and curvature that is known only on the diagonal.
/// Constraints are met by an augmented Lagrangian.
class Lbfgs final : public Optimizer {
 public:
  explicit Lbfgs(const Problem& problem, bool learns_theta = false) : problem_(problem), learns_theta_(learns_theta) {}

  [[nodiscard]] State start(Point point, const Landscape& landscape) const override;
  Progress step(State& state, const Landscape& landscape) const override;

 private:
  [[nodiscard]] State evaluated(Point point, const Landscape& landscape) const;
  /// Puts the gradient and the next direction into the memory, and sets `remaining`. `change` is the step that led
  /// here.
  void aim(State& state, const Landscape& landscape, const Vector& change = {}) const;
  Progress descend(State& state, const Landscape& landscape) const;
  Progress tighten(State& state, const Landscape& landscape, Progress inner) const;

  Problem problem_;
  bool learns_theta_;
};

}  // namespace lgm
