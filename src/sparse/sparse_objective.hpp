#pragma once

#include "sparse/sparse_pass.hpp"
#include "sparse/sparse_prior.hpp"

namespace lgm {

/// A sparse q, which has the precision Q(theta) + H, and the hyperparameters.
struct SparsePoint {
  Vector theta;
  BlockVectors mean;  ///< It is the deviation from the prior mean.
  std::shared_ptr<const BlockValues> curvature;
};

/// A point with all that a step from it needs. Its figures are those of eta F = eta loss + KL.
struct SparseIterate {
  SparsePoint point;
  double loss = kInfinity;
  double divergence = 0;
  double rows = 0;
  BlockVectors slopes;  ///< It is A'g, and then its slope in each parameter of a coupled likelihood.
  std::shared_ptr<const BlockValues> best_curvature;  ///< It is the H that these marginals call for.
  double remaining_in_q = kInfinity;
  Vector gradient;  ///< It is in theta, at a fixed q. For those parameters it is where Newton's step takes the mean.
  Matrix information;

  [[nodiscard]] double objective() const { return loss + divergence; }
};

/// The variational objective over sparse Gaussians. Every member that computes is collective, and gives every rank the
/// same numbers, so all the ranks take an optimiser's step together.
class SparseObjective {
 public:
  SparseObjective(Cluster& cluster, const Model& model, const Vector& theta, Shard shard, int threads,
                  std::optional<std::vector<Index>> factor_starts);

  [[nodiscard]] bool is_gaussian() const { return is_gaussian_; }
  [[nodiscard]] ConstSpan latent_part(const Vector& theta) const { return entries(theta).subspan(parameters); }

  /// The slopes and the curvature at the mean alone, which need no factor.
  SparseIterate at_mean(SparsePoint point);
  /// Makes `precision` that of the point. Returns whether it is positive definite.
  bool factorize(const SparsePoint& point);
  /// These two need the point's own factor. The second adds the slopes in theta and what remains in q.
  struct Trial {
    SparseIterate iterate;
    SparseSums sums;
    SparsePrior::ByPenalty second_moments;
    Matrix squares;
  };
  Trial evaluate(SparsePoint point);
  SparseIterate differentiate(Trial trial);

  const Model& model;
  const AdditivePredictor& predictor;
  Index parameters;  ///< The first so many entries of theta are the observation's.
  ChunkedRows rows;
  BlockPrecision precision;
  SparsePrior prior;
  SharedCovariance covariance;  ///< It is of the last `evaluate`.
  Index passes = 0;

 private:
  SparseSums pass(const SparsePoint& point, SparsePassKind kind);
  [[nodiscard]] std::optional<SparseSums> from_sufficient_statistics(const SparsePoint& point);
  [[nodiscard]] double remaining_in_covariance(const BlockValues& present, const BlockValues& best) const;

  bool is_gaussian_;
  double log_determinant_ = 0;
  std::optional<SparseSums> at_origin_;  ///< They are the sums where the mean is 0 and the noise is 1.
};

}  // namespace lgm
