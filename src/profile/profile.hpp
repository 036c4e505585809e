#pragma once

#include "profile/profile_pass.hpp"
#include "profile/sparse_prior.hpp"
#include "profile/theta_prior.hpp"

namespace lgm {

/// The hyperparameters, and a q whose precision is Q(theta) + H.
struct ProfilePoint {
  Vector theta;
  BlockVectors mean;                             ///< Less the prior mean.
  std::shared_ptr<const BlockValues> curvature;  ///< H
  Refinements refinements = {};
  Vector push = {};  ///< A constant tilt of the first weights, in place of any from Jeffreys' prior.
};

/// A point with all that a step from it needs. Its figures are those of eta F = eta loss + KL.
struct ProfileIterate {
  ProfilePoint point;
  double loss = kInfinity;
  double divergence = 0;  ///< It includes ThetaPrior's penalty.
  double rows = 0;
  BlockVectors slopes;  ///< A'g, and then its slope in each of the `coupled` entries of theta.
  /// The entries with which the mean takes one joint step: a coupled likelihood's, and those of free-form levels.
  std::vector<Index> coupled = {};
  /// Under Jeffreys' prior: minus the slope of its log density in the first weights. `slopes` includes it.
  Vector tilt = {};
  bool has_weak_weights = false;  ///< Whether the rows say so little of a fixed effect that its posterior is skewed.
  /// P^-1 times the gradient in the mean, and then minus the slope of the best mean in each entry of theta.
  BlockVectors responses = {};
  /// A' diag(lambda) A at this point's marginals: the target of a natural-gradient step.
  std::shared_ptr<const BlockValues> best_curvature;
  double remaining_in_q = kInfinity;  ///< About how far F is above its minimum over q.
  /// About that of log det P. A vanishing noise raises it, since it makes the prior a rounding error of the curvature.
  double rounding = 0;
  /// Under solves: whether leaving out the precision between the large groupings would hardly change the variances.
  bool nearly_factorizes = false;
  /// dF/dtheta at a fixed q. For the coupled entries, it is taken after Newton's step in the mean.
  Vector gradient;
  Matrix information;  ///< About the Hessian in theta of F's minimum over q.

  [[nodiscard]] double objective() const { return loss + divergence; }
  /// How far another point's objective lies above this one's. The log of Jeffreys' prior counts as linear between them.
  [[nodiscard]] double rise_to(const ProfileIterate& other) const {
    return other.objective() - objective() +
           tilt.dot((other.point.mean.shared - point.mean.shared).row(0).head(tilt.size()));
  }
};

/// The variational objective F of a GLM, whose minimum over all Gaussians q is the profile of theta. It gives the
/// value, the gradient and the information at any q, and the target of a step towards the best one. Every member that
/// computes is collective, and gives every rank the same numbers, so all the ranks take an optimiser's step together.
class Profile {
 public:
  Profile(Cluster& cluster, const Model& model, const Problem& problem, const Vector& theta, const ProfileData& data);

  /// Whether the loss is quadratic in the weights, so that one step reaches the best q.
  [[nodiscard]] bool is_gaussian() const { return is_gaussian_; }
  /// Whether H is one matrix over the noise's variance, so that one pass gives it for ever.
  [[nodiscard]] bool knows_curvature() const { return is_gaussian_ && !predictor.has_gp(); }
  /// That H, for a point's theta and refinements.
  [[nodiscard]] std::shared_ptr<const BlockValues> known_curvature(const ProfilePoint& point);
  /// The factor by which a step in theta multiplies g and H, where they are exactly proportional to a parameter.
  [[nodiscard]] double gain(const Vector& from, const Vector& to) const;
  [[nodiscard]] ConstSpan latent_part(const Vector& theta) const { return entries(theta).subspan(parameters); }

  /// About how many times a row's likelihood is averaged in a pass.
  [[nodiscard]] Index cost_of_row() const {
    return (predictor.has_free_levels() ? 3 : 1) * (parameter_functions(model.spec()).empty() ? 1 : 5);
  }

  /// The slopes and the curvature at the mean alone, which need no factor.
  ProfileIterate at_mean(ProfilePoint point);
  /// The mean under another theta that leaves every GP's inducing values as they are.
  [[nodiscard]] BlockVectors carried_mean(const ProfilePoint& point, const Vector& theta) const;

  /// Makes `precision` that of the point. Returns whether that is positive definite.
  bool factorize(const ProfilePoint& point);
  /// Makes `precision` and `covariance` those of a point that was evaluated before.
  void restore(const ProfilePoint& point);

  struct Trial {
    ProfileIterate iterate;
    ProfileSums sums;
    SparsePrior::ByPenalty second_moments;
    Matrix squares;
    Vector tilt;
  };
  /// Both need the point's own factor. `differentiate` adds the slopes in theta, and what remains in q.
  Trial evaluate(ProfilePoint point, PassKind kind = PassKind::whole);
  ProfileIterate differentiate(Trial trial);
  /// The Gaussian that has the covariance of a q with free-form levels, by linear response.
  ProfileIterate matched(const ProfileIterate& fitted);
  /// The totals of a watcher over one pass at a point that was evaluated before.
  Vector watched(const ProfilePoint& point, const ScoreWatcher& watcher);
  /// The log likelihood, or under a prior of the fixed effects the log evidence, in the target's own units.
  [[nodiscard]] double log_likelihood(const ProfileIterate& at) const;
  /// About how far quadrature and probes can move eta F between nearby points.
  [[nodiscard]] double resolution(const Refinements& refinements) const;

  const Model& model;
  const LinearPredictor& predictor;
  Problem problem;
  Index parameters;  ///< The first so many entries of theta are the observation's.
  ChunkedRows rows;
  std::vector<PenaltyShare> penalties;
  BlockPrecision precision;
  SparsePrior prior;
  ThetaPrior theta_prior;
  /// The fixed effects that have Jeffreys' prior, if any need it.
  std::vector<Index> jeffreys_weights;
  /// Under --maximum-likelihood, the fixed effects that are parameters. q is a point in them, and F has no KL for them.
  std::vector<Index> held_weights;
  SharedCovariance covariance;  ///< That of the last `evaluate` or `restore`.
  Index passes = 0;

 private:
  ProfileSums pass(const ProfilePoint& point, PassKind kind, BlockVectors of_fixed = {},
                   const ScoreWatcher& watcher = {});
  /// Makes `precision` that of a q in which the `held_weights` have no spread.
  void hold_weights(const ProfilePoint& point);
  /// The same, which also gives ProfileIterate::tilt.
  ProfileSums tilted_pass(const ProfilePoint& point, PassKind kind, Vector& tilt);
  [[nodiscard]] bool has_weak_weights(const ProfileIterate& iterate) const;
  [[nodiscard]] bool nearly_factorizes(const ProfileIterate& iterate) const;
  /// Whether its passes will be many.
  [[nodiscard]] static bool reads_rows_often(const Model& model, Index rows);
  /// The sums of PassKind::gaussian.
  [[nodiscard]] ProfileSums gaussian_sums(const ProfilePoint& point);
  [[nodiscard]] std::optional<ProfileSums> from_sufficient_statistics(const ProfilePoint& point);
  [[nodiscard]] double remaining_in_covariance(const BlockValues& present, const BlockValues& best) const;
  /// The gradient in the terms' theta through the bases of the GPs.
  [[nodiscard]] Vector kernel_gradient(const ProfileIterate& iterate, const ProfileSums& sums) const;

  bool is_gaussian_;
  double log_determinant_ = 0;
  ProfilePoint inverted_;                 ///< The point of `covariance`, without its mean.
  std::optional<ProfileSums> at_origin_;  ///< The sums where the mean is 0 and the noise is 1.
};

}  // namespace lgm
