#pragma once

#include "posterior/principal_block.hpp"
#include "profile/block_vectors.hpp"
#include "profile/shared_slots.hpp"

namespace lgm {

/// The covariance of the shared weights, on their pattern.
struct SharedCovariance {
  Vector values;
  Vector by_slot;
  /// The covariance to which the levels are coupled. It is empty unless q is factorized, and so has another.
  Vector of_coupled;
};

/// The precision P = Q + H of q, and its factors. Every member that computes is collective.
///
/// With a level's block D, and its block W against the shared weights, its rank keeps D^-1 and U = D^-1 W. The root
/// factorises the Schur complement P_shared - sum W'U, so its work does not depend on the number of levels.
///
/// Two large crossed factors would make that dense. Then q is factorized: the levels are independent of the other large
/// factors, and are coupled only to the weights before those. The mean is still exact, by conjugate gradients.
class BlockPrecision {
 public:
  /// With no `factor_starts`, which are as in SparseQ, it chooses by `posterior` and by the cost of an exact q.
  BlockPrecision(const ChunkedRows& rows, PosteriorForm posterior, std::optional<std::vector<Index>> factor_starts);

  [[nodiscard]] const SharedSlots& slots() const { return *slots_; }
  [[nodiscard]] const std::vector<Index>& factor_starts() const { return factor_starts_; }
  [[nodiscard]] Index coupled() const { return factor_starts_.empty() ? rows_.shared : factor_starts_[0]; }

  /// Returns minus the log determinant of q's covariance, or nothing unless P is positive definite. The prior is Q on
  /// the shared pattern, and one level's block of it.
  std::optional<double> factorize(const Vector& shared_prior, Matrix level_prior,
                                  std::shared_ptr<const BlockValues> curvature);
  /// The rest is of the last `factorize`.
  [[nodiscard]] const Vector& shared_values() const { return shared_; }
  [[nodiscard]] const Matrix& level_prior() const { return level_prior_; }
  /// D^-1 and then U, laid out as in BlockValues.
  [[nodiscard]] const double* level_factor(Index level) const {
    return level_factors_.data() + rows_.block_start(level);
  }

  [[nodiscard]] BlockVectors covariance_times(const BlockVectors& vectors) const;
  /// P^-1 times the vectors. Under a factorized q it has about the relative error `tolerance`, in the norm of P.
  [[nodiscard]] BlockVectors solve(const BlockVectors& vectors, double tolerance) const;
  [[nodiscard]] SharedCovariance shared_covariance();

 private:
  /// Returns the flops of the root's factors.
  double analyze(std::vector<Index> factor_starts);
  [[nodiscard]] BlockVectors multiply(const BlockVectors& vectors) const;

  const ChunkedRows& rows_;
  std::vector<Index> factor_starts_;
  std::unique_ptr<SharedSlots> slots_;
  std::vector<PrincipalBlock> blocks_;  ///< Only the root has them. The first is the Schur complement's.
  Vector shared_;
  Matrix level_prior_;
  std::shared_ptr<const BlockValues> curvature_;
  Vector level_factors_;
};

}  // namespace lgm
