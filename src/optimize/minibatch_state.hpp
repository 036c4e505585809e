// One step on one minibatch, in q and theta at once. docs/methods/gp.md has the method.
#pragma once

#include "optimize/adam.hpp"
#include "optimize/problem.hpp"

namespace lgm {

/// The point that the minibatches move, with their running estimates of the curvature and the gradients.
struct MinibatchState {
  Point point;     ///< A full V, with an upper triangular factor.
  Matrix hessian;  ///< A running average of the Hessian in q's mean, including the prior's term.
  Moments of_theta;
  Moments of_factor;
  Index steps = 0;
  std::optional<Matrix> theta_covariance;  ///< See `decorrelate`.

  /// `at` is an evaluation of `start`.
  static MinibatchState from(Point start, const Evaluation& at, double eta);
  /// `rate` is 1 at full speed. Returns the estimated loss before the step; if that is not finite, none is taken.
  double step(const Problem& problem, const Batch& batch, bool is_rough, double rate, ObjectiveFunction& function);

  static void fields(auto& self, auto visit) {
    visit("point", self.point);
    visit("hessian", self.hessian);
    visit("theta_first", self.of_theta.first);
    visit("theta_second", self.of_theta.second);
    visit("theta_covariance", self.theta_covariance);
    visit("factor_first", self.of_factor.first);
    visit("factor_second", self.of_factor.second);
    visit("steps", self.steps);
  }
};

}  // namespace lgm
