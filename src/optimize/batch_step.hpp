// One step on one minibatch, in q and theta at once. docs/maths.md has the method.
#pragma once

#include "optimize/optimizer.hpp"

namespace lgm {

/// Adam's running moments of a gradient.
struct Moments {
  Matrix first;
  Matrix second;

  /// Takes in gradient number `count`, from 1, and returns a downhill direction whose entries are at most about 1.
  Matrix direction(const Matrix& gradient, Index count);
};

/// The point that the minibatches move, and what they have shown of its surroundings.
struct Walker {
  Point point;     ///< A full V, with an upper triangular root.
  Matrix hessian;  ///< A running mean of the curvature in the mean, the prior's included.
  Moments of_theta;
  Moments of_root;
  Index steps = 0;

  /// `at` is an evaluation of `start`.
  static Walker from(Point start, const Evaluation& at, double eta);
  /// `rate` is 1 at full speed. Returns the estimated loss before the step; if that is not finite, none is taken.
  double step(const Problem& problem, const Batch& batch, double rate, const Landscape& landscape);

  [[nodiscard]] Record save() const;
  static Walker load(const Record& record);
};

}  // namespace lgm
