#pragma once

#include "optimize/optimizer.hpp"

namespace lgm {

/// For `elbo`, `collapsed` and `joint`, given whole curvature matrices. With S = G + I / eta, it moves the mean
/// towards Newton's, m - S^-1 grad, and the precision towards eta S, both inside Q. It goes all the way unless that
/// raises F. With a gaussian likelihood one step is exact.
class NaturalGradient final : public Optimizer {
 public:
  /// With `with_theta_gradient`, the state after a step also holds the gradient in theta.
  explicit NaturalGradient(const Problem& problem, bool with_theta_gradient = false)
      : problem_(problem), with_theta_gradient_(with_theta_gradient) {}

  [[nodiscard]] State start(Point point, const Landscape& landscape) const override;
  Progress step(State& state, const Landscape& landscape) const override;

 private:
  [[nodiscard]] State evaluated(Point point, const Landscape& landscape, bool with_theta_gradient) const;
  /// Puts the full step into the memory, and sets `remaining`.
  void aim(State& state) const;

  Problem problem_;
  bool with_theta_gradient_;
};

}  // namespace lgm
