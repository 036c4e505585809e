#pragma once

#include "optimize/optimizer.hpp"

namespace lgm {

/// The augmented Lagrangian of the set Q at one point. Each constraint c <= 0 adds |[u + kappa c]+|^2 / (2 kappa) to
/// F, where u is its multiplier and [.]+ zeroes negative eigenvalues.
struct Penalty {
  /// `multipliers` is empty at first, and later a Penalty's `updated`.
  Penalty(const Constraints& constraints, const Point& point, const Record& multipliers, double kappa);

  double value = 0;
  double mean_weight = 0;  ///< The gradient in m is this times m.
  Matrix curvature;        ///< Twice the gradient in V: its diagonal unless V is full. Empty if V is not bound.
  Record updated;          ///< [u + kappa c]+
  double violation = 0;    ///< How far the update moves the multipliers, over kappa: 0 at the constrained optimum.
};

}  // namespace lgm
