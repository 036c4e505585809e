#pragma once

#include "core/record.hpp"
#include "posterior/posterior.hpp"
#include "posterior/sparse_symmetric.hpp"

namespace lgm {

/// The precision P = Q + A' diag(lambda) A of a sparse q, as a run file holds it.
struct SparseQ {
  SparsePattern pattern;
  Vector precision;
  Vector curvature;  ///< P - Q, which a resume needs without rounding. A run that has ended does not keep it.
  /// If q is factorized, each set of weights from one of these to the next is independent of the other sets, and the
  /// weights before the first follow from them as under P. If there are none, the covariance is the inverse of P.
  std::vector<Index> factor_starts;

  /// A q whose weights are independent, with one sd.
  static SparseQ spherical(Index size, double sd);
  [[nodiscard]] Record save() const;
  static SparseQ load(const Record& record);
};

/// Factorises the precision. The result takes designs with `dense` dense columns.
std::shared_ptr<const Posterior> sparse_posterior(Vector mean, const SparseQ& q, Index dense);

}  // namespace lgm
