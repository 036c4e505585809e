#pragma once

#include "model/terms/summary.hpp"

namespace lgm {

/// What Satterthwaite's degrees of freedom need, for any combination c of a GLM's fixed effects. They are 2 (c'Vc)^2
/// over the sum of (c'Sc)^2, as in ThetaUncertainty::dof.
struct CovarianceSlopes {
  Matrix covariance;           ///< V, at a fixed theta.
  std::vector<Matrix> slopes;  ///< Each S is the change in V along a principal axis of theta, over one sd.

  /// `rows` are the summary's fixed effects. A large model only blends their own degrees of freedom, with one diagonal
  /// S.
  static CovarianceSlopes of(const Model& model, const Point& point, const std::vector<CoefficientSummary>& rows);
  [[nodiscard]] double dof(const Vector& combination) const;
};

}  // namespace lgm
