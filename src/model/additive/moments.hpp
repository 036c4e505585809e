#pragma once

#include "model/additive/predictor.hpp"

namespace lgm {

/// All that a summary needs of q's covariance V and of the curvature in theta. A sparse run stores it.
struct FitMoments {
  /// Column j of `band` has V(j, j), V(j, j - 1) and so on, as far as j's level reaches. `shrinkage` is the diagonal of
  /// QV.
  static FitMoments of(const AdditivePredictor& predictor, const Matrix& band, const Vector& shrinkage);
  /// All NaN, for a run that was stopped before they could be computed.
  static FitMoments unknown(const AdditivePredictor& predictor);
  /// The number of rows that `band` needs.
  static Index band_width(const AdditivePredictor& predictor);

  [[nodiscard]] bool is_known() const { return !variances.hasNaN(); }

  Vector variances;  ///< Of the weights.
  Vector sds;        ///< Of the effects, after Term::to_units.
  Vector curve_dof;  ///< The effective degrees of freedom of each curve of each term, in the order of the weights.
  /// It is of the fixed coefficients, before the target's scale. It has no columns if there are too many for that.
  Matrix fixed_covariance;
  Vector fixed_sds;
  Vector fixed_dof;  ///< They are Satterthwaite's, or infinite.
  /// It is the inverse of the average information, with zeros for an entry that is fixed or at a boundary. It is empty
  /// for a dense q.
  Matrix theta_covariance;
  /// The slope of each fixed coefficient in each parameter of a likelihood that is coupled to them.
  std::optional<Matrix> fixed_response;
  Vector theta_drift;  ///< It is 1 or -1 for an entry whose optimum is at a boundary, and otherwise 0.

  static void fields(auto& self, auto visit) {
    visit("variances", self.variances);
    visit("sds", self.sds);
    visit("curve_dof", self.curve_dof);
    visit("fixed_covariance", self.fixed_covariance);
    visit("fixed_sds", self.fixed_sds);
    visit("fixed_dof", self.fixed_dof);
    visit("theta_covariance", self.theta_covariance);
    visit("fixed_response", self.fixed_response);
    visit("theta_drift", self.theta_drift);
  }
};

}  // namespace lgm
