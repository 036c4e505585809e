#pragma once

#include "profile/profile_pass.hpp"
#include "profile/sparse_prior.hpp"

namespace lgm {

/// The hyperparameters, and a q whose precision is Q(theta) + H.
struct ProfilePoint {
  Vector theta;
  BlockVectors mean;                             ///< Less the prior mean.
  std::shared_ptr<const BlockValues> curvature;  ///< H
};

/// A point with all that a step from it needs. Its figures are those of eta F = eta loss + KL.
struct ProfileIterate {
  ProfilePoint point;
  double loss = kInfinity;
  double divergence = 0;
  double rows = 0;
  BlockVectors slopes;  ///< A'g, and then its slope in each parameter of a coupled likelihood.
  /// A' diag(lambda) A at this point's marginals: the target of a natural-gradient step.
  std::shared_ptr<const BlockValues> best_curvature;
  double remaining_in_q = kInfinity;  ///< About how far F is above its minimum over q.
  /// dF/dtheta at a fixed q. For the parameters of a coupled likelihood, it is taken after Newton's step in the mean.
  Vector gradient;
  Matrix information;  ///< About the Hessian in theta of F's minimum over q.

  [[nodiscard]] double objective() const { return loss + divergence; }
};

/// The variational objective F of a GLM, whose minimum over all Gaussians q is the profile of theta. It gives the
/// value, the gradient and the information at any q, and the target of a step towards the best one. Every member that
/// computes is collective, and gives every rank the same numbers, so all the ranks take an optimiser's step together.
class Profile {
 public:
  /// `factor_starts` are as in BlockPrecision.
  Profile(Cluster& cluster, const Model& model, const Problem& problem, const Vector& theta, const ProfileData& data,
          std::optional<std::vector<Index>> factor_starts);

  /// Whether the loss is quadratic in the weights, so that one step reaches the best q.
  [[nodiscard]] bool is_gaussian() const { return is_gaussian_; }
  [[nodiscard]] ConstSpan latent_part(const Vector& theta) const { return entries(theta).subspan(parameters); }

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
  };
  /// Both need the point's own factor. `differentiate` adds the slopes in theta, and what remains in q.
  Trial evaluate(ProfilePoint point);
  ProfileIterate differentiate(Trial trial);

  const Model& model;
  const LinearPredictor& predictor;
  Problem problem;
  Index parameters;  ///< The first so many entries of theta are the observation's.
  ChunkedRows rows;
  BlockPrecision precision;
  SparsePrior prior;
  SharedCovariance covariance;  ///< That of the last `evaluate` or `restore`.
  Index passes = 0;

 private:
  ProfileSums pass(const ProfilePoint& point, PassKind kind);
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
