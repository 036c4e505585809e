#pragma once

#include "model/terms/linear_predictor.hpp"

namespace lgm {

/// Whether the first entry of theta is the log of a variance that divides the rows' curvature.
bool has_learned_noise(const Spec& spec);
/// The degrees of freedom of an estimated variance whose own variance is `spread`.
double satterthwaite_dof(double variance, double spread);

/// What --cluster makes of the fixed effects.
struct ClusteredCovariance {
  Index clusters = 0;
  Matrix of_weights;  ///< Their covariance, given the likelihood's parameters.

  static void fields(auto& self, auto visit) {
    visit("clusters", self.clusters);
    visit("of_weights", self.of_weights);
  }
};

/// How uncertain theta is, and what follows from that. It is empty unless Profile has learned theta.
struct ThetaUncertainty {
  /// The inverse of the information, with zeros for an entry that is fixed or at a boundary.
  Matrix theta_covariance;
  Vector theta_drift;                     ///< 1 or -1 for an entry whose optimum is at a boundary, and otherwise 0.
  Vector fixed_dof;                       ///< Those of each reported coefficient.
  std::optional<Vector> effect_dof = {};  ///< By weight, if some grouping has few levels.
  /// S, for which S'S is the covariance that theta's uncertainty adds to the weights (Kass and Steffey 1989). Its first
  /// rows are `theta_root` times the slopes of q's mean in the first entries of theta. Any others are for coefficients
  /// whose posterior is far from normal.
  Matrix spread = {};
  Index responding = 0;        ///< The number of those entries of theta.
  bool is_propagated = false;  ///< Whether predictions and effects allow for all this, as the coefficients do.
  /// If q is at a theta that stands for several nodes: the estimates to report, and the part of theta's covariance
  /// that q does not allow for already.
  std::optional<Vector> estimates = {};
  std::optional<Matrix> covariance_given_nodes = {};
  /// Theta at the lower and the upper end of the interval of each entry in turn, as columns. NaN if it was not scanned.
  std::optional<Matrix> limits = {};
  std::optional<Vector> is_separated = {};  ///< For each fixed effect, 1 if only its prior keeps it finite.
  std::optional<ClusteredCovariance> clustered = {};

  /// `response` has those slopes as rows, and `tails` the other rows of S. Either may be empty. The first `parameters`
  /// entries of theta are the observation's.
  void set_spread(const Matrix& response, const Matrix& tails, Index parameters);
  [[nodiscard]] Matrix theta_root(Index parameters) const;

  [[nodiscard]] bool gives_dof() const { return clustered || theta_covariance.any(); }
  /// Satterthwaite's degrees of freedom of c'w, which are 2 u^2 over the variance of its variance u = c'Vc. For z = Vc,
  /// du/dtheta = -z' dP/dtheta z. `of_prior` is z'Qz, and `of_slopes` its derivative in the terms' entries of theta.
  [[nodiscard]] double dof(const Spec& spec, double variance, double of_prior, const Vector& of_slopes) const;

  static void fields(auto& self, auto visit) {
    visit("theta_covariance", self.theta_covariance);
    visit("theta_drift", self.theta_drift);
    visit("fixed_dof", self.fixed_dof);
    visit("spread", self.spread);
    visit("responding", self.responding);
    visit("effect_dof", self.effect_dof);
    visit("is_propagated", self.is_propagated);
    visit("estimates", self.estimates);
    visit("covariance_given_nodes", self.covariance_given_nodes);
    visit("limits", self.limits);
    visit("is_separated", self.is_separated);
    visit("clustered", self.clustered);
  }
};

/// All that a summary needs of q's covariance V and of theta's uncertainty. A sparse run stores it.
struct FitMoments : ThetaUncertainty {
  /// Beyond so many coefficients, their covariance is not formed.
  static constexpr Index kMostForCovariance = 3000;

  /// Column j of `band` has V(j, j), V(j, j - 1) and so on, as far as j's level reaches. `shrinkage` is the diagonal of
  /// QV. The sds of the coefficients are right only for those that are a single weight.
  static FitMoments of(const LinearPredictor& predictor, const Matrix& band, const Vector& shrinkage);
  /// All NaN, for a run that was stopped before they could be computed.
  static FitMoments unknown(const LinearPredictor& predictor);
  /// The number of rows that `band` needs.
  static Index band_width(const LinearPredictor& predictor);

  /// Gives the coefficients this covariance of the fixed effects' weights.
  void set_fixed_covariance(const LinearPredictor& predictor, const Matrix& of_weights);
  [[nodiscard]] bool is_known() const { return !variances.hasNaN(); }
  /// Those of a term's effects, after Term::to_units.
  [[nodiscard]] Vector sds_of(const PlacedTerm& term) const;

  Vector variances;  ///< Of the weights.
  Vector sds;        ///< By weight, for `sds_of`. It is empty if every level has only one effect.
  Vector curve_dof;  ///< The effective degrees of freedom of each curve of each term, in the order of the weights.
  // The covariance and the sds of the reported coefficients, before the target's scale. The covariance may have no
  // columns.
  Matrix fixed_covariance;
  Vector fixed_sds;

  static void fields(auto& self, auto visit) {
    ThetaUncertainty::fields(self, visit);
    visit("variances", self.variances);
    visit("sds", self.sds);
    visit("curve_dof", self.curve_dof);
    visit("fixed_covariance", self.fixed_covariance);
    visit("fixed_sds", self.fixed_sds);
  }
};

}  // namespace lgm
