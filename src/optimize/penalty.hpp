#pragma once

#include "optimize/problem.hpp"

namespace lgm {

/// A Lagrange multiplier for each constraint that is in use, once it has been updated.
struct Multipliers {
  std::optional<Matrix> mean_norm;
  std::optional<Matrix> covariance_norm;
  std::optional<Matrix> max_eigenvalue;
  std::optional<Matrix> min_eigenvalue;

  static void fields(auto& self, auto visit) {
    visit("mean", self.mean_norm);
    visit("norm", self.covariance_norm);
    visit("largest", self.max_eigenvalue);
    visit("least", self.min_eigenvalue);
  }
};

/// The augmented Lagrangian of the set Q at one point. Each constraint c <= 0 adds |[u + kappa c]+|^2 / (2 kappa) to
/// F, where u is its multiplier and [.]+ zeroes negative eigenvalues.
struct Penalty {
  /// `multipliers` is empty at first, and later a Penalty's `updated`.
  Penalty(const Constraints& constraints, const Point& point, const Multipliers& multipliers, double kappa);

  double value = 0;
  double mean_weight = 0;  ///< The gradient in m is this times m.
  Matrix curvature;        ///< Twice the gradient in V: its diagonal unless V is full. Empty if V is not bound.
  Multipliers updated;     ///< [u + kappa c]+
  double violation = 0;    ///< How far the update moves the multipliers, over kappa: 0 at the constrained optimum.
};

}  // namespace lgm
