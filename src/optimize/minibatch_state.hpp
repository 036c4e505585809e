// One step on one minibatch, in q and theta at once. docs/maths.md has the method.
#pragma once

#include "optimize/problem.hpp"

namespace lgm {

/// Adam's running moments of a gradient.
struct Moments {
  Matrix first;
  Matrix second;

  /// Updates the moments with gradient number `count`, counted from 1, and returns a downhill direction whose entries
  /// are at most about 1.
  Matrix direction(const Matrix& gradient, Index count);
};

/// The point that the minibatches move, with their running estimates of the curvature and the gradients.
struct MinibatchState {
  Point point;     ///< A full V, with an upper triangular factor.
  Matrix hessian;  ///< A running average of the Hessian in q's mean, including the prior's term.
  Moments of_theta;
  Moments of_factor;
  Index steps = 0;

  /// `at` is an evaluation of `start`.
  static MinibatchState from(Point start, const Evaluation& at, double eta);
  /// `rate` is 1 at full speed. Returns the estimated loss before the step; if that is not finite, none is taken.
  double step(const Problem& problem, const Batch& batch, double rate, ObjectiveFunction& function);

  static void fields(auto& self, auto visit) {
    visit("point", self.point);
    visit("hessian", self.hessian);
    visit("theta_first", self.of_theta.first);
    visit("theta_second", self.of_theta.second);
    visit("root_first", self.of_factor.first);
    visit("root_second", self.of_factor.second);
    visit("steps", self.steps);
  }
};

}  // namespace lgm
