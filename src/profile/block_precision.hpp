#pragma once

#include "posterior/probed_inverse.hpp"
#include "posterior/sparse_cholesky.hpp"
#include "profile/block_vectors.hpp"
#include "profile/shared_slots.hpp"

namespace lgm {

/// The covariance of the shared weights, on their pattern.
struct SharedCovariance : SelectedInverse {
  Vector by_slot;
};

/// The prior precision Q, as the posterior's needs it.
struct PriorValues {
  Vector shared;  ///< On the shared pattern.
  KroneckerBlocks products;
  Matrix level;  ///< The block of any group, or the bands of this rank's chains with a column for each weight.
};

/// The precision P = Q + H of q, and its factors. Every member that computes is collective.
///
/// With a level's block D, and its block W against the shared weights, its rank factorises D, and U = D^-1 W. The ranks
/// share the factor of the Schur complement S = P_shared - sum W'U, whose work does not depend on the number of levels.
///
/// Two large crossed groupings would make that factor dense. Then every rank works with S by solves. If S itself would
/// be dense, it is not formed, and a product with it is a sum over the levels.
class BlockPrecision {
 public:
  /// Unless `posterior` says, it takes a factor or solves by their predicted cost.
  BlockPrecision(const ChunkedRows& rows, std::span<const PenaltyShare> penalties, PosteriorForm posterior);
  BlockPrecision(const BlockPrecision&) = delete;
  BlockPrecision& operator=(const BlockPrecision&) = delete;
  ~BlockPrecision() = default;

  [[nodiscard]] const SharedSlots& slots() const { return *slots_; }
  /// Under solves: the first weight of each large shared term. It is empty under a factor.
  [[nodiscard]] const std::vector<Index>& solved_starts() const { return solved_starts_; }
  /// Whether the slots have every pair of a level's neighbours.
  [[nodiscard]] bool forms_schur() const { return forms_schur_; }
  /// About the work of one `factorize`, as the flops of a factor that takes as long.
  [[nodiscard]] double flops() const { return flops_; }

  /// Returns log det P, or nothing unless P is positive definite.
  std::optional<double> factorize(PriorValues prior, std::shared_ptr<const BlockValues> curvature);

  /// The rest is of the last `factorize`.
  [[nodiscard]] Vector shared_diagonal() const;
  [[nodiscard]] const Matrix& level_prior() const { return level_prior_; }
  [[nodiscard]] const double* level_prior(Index level) const { return level_prior_.data() + rows_.prior_start(level); }
  /// That of D, as level_block.hpp has it.
  [[nodiscard]] const double* level_factor(Index level) const {
    return level_factors_.data() + rows_.first_weights[level] * rows_.band;
  }
  /// Sets `u` to a level's U, which is laid out as its W.
  template <class Block>
  void find_u(Index level, const Block& block, std::vector<double>& u) const {
    const Index count = std::ssize(rows_.neighbours_of(level));
    u.resize(count * block.size);
    block.solve(level_factor(level), curvature_->local_scale, unscaled_w(level, block), u.data(), count, block.size, 1);
  }
  /// Under solves: S^-1.
  [[nodiscard]] const std::optional<ProbedInverse>& probed() const { return probed_; }

  /// P^-1 times the vectors. Under solves it has about the relative error `tolerance`, in the norm of P.
  [[nodiscard]] BlockVectors solve(const BlockVectors& vectors, double tolerance = 1e-6) const;
  [[nodiscard]] SharedCovariance shared_covariance();

 private:
  void choose(std::span<const PenaltyShare> penalties, PosteriorForm posterior);
  template <class Block>
  [[nodiscard]] const double* unscaled_w(Index level, const Block& block) const {
    return curvature_->local.data() + rows_.block_start(level) + block.size * block.band();
  }
  /// The sums over the levels of W'U by slot, or else of its diagonal and then of the row sums of |W|'|U|. The last is
  /// that of log det D.
  Vector eliminate_levels();
  [[nodiscard]] Matrix schur_times(const Matrix& vectors) const;

  const ChunkedRows& rows_;
  std::vector<Index> solved_starts_;
  bool forms_schur_ = true;
  double flops_ = 0;
  std::unique_ptr<SharedSlots> slots_;
  std::optional<SparseCholesky> cholesky_;
  std::optional<ProbedInverse> probed_;
  Vector shared_;
  KroneckerBlocks products_;
  Vector schur_;       ///< S under solves, if it is formed.
  Vector row_bounds_;  ///< Otherwise: for each row of W'U, a power of two that is at least the sum of its magnitudes.
  Matrix level_prior_;
  std::shared_ptr<const BlockValues> curvature_;
  Vector level_factors_;
};

}  // namespace lgm
