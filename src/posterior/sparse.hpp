#pragma once

#include "core/record.hpp"
#include "posterior/kronecker_block.hpp"
#include "posterior/posterior.hpp"
#include "posterior/sparse_symmetric.hpp"

namespace lgm {

/// The precision P = Q + A' diag(lambda) A of a sparse q, as a run file holds it.
struct SparseQ {
  SparsePattern pattern;
  Vector precision;
  Vector curvature;  ///< P - Q, which a resume needs without rounding. A run that has ended does not keep it.
  /// The first weight of each large grouping, if q is used through solves and not through a factor.
  std::vector<Index> solved_starts;
  /// Only in files of version 0.1.0: the sets of weights from one of these to the next are independent of each other,
  /// and the weights before the first follow from them as under P.
  std::vector<Index> factor_starts;
  KroneckerBlocks products = {};  ///< The part of Q that `precision` leaves out.

  /// A q whose weights are independent, with one sd.
  static SparseQ spherical(Index size, double sd);
  [[nodiscard]] Record save() const;
  static SparseQ load(const Record& record);
};

/// Factorises the precision. The result takes designs with `dense` dense columns. Any `points` are as
/// `dissection_order` takes them.
std::shared_ptr<const Posterior> sparse_posterior(Vector mean, const SparseQ& q, Index dense,
                                                  const Matrix& points = {});
/// What that gives for a q with `solved_starts`.
std::shared_ptr<const Posterior> solved_posterior(Vector mean, const SparseQ& q);

}  // namespace lgm
