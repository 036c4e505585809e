#pragma once

#include "core/record.hpp"
#include "posterior/kronecker_block.hpp"
#include "posterior/posterior.hpp"
#include "posterior/sparse_symmetric.hpp"

namespace lgm {

/// A fit needs many factors, and a prediction only one. That is dense in the weights before the largest grouping, so a
/// q that was fitted by solves has an exact one if those are at most so many.
inline constexpr Index kMostSharedForOneFactor = 2000;

/// The precision P = Q + A' diag(lambda) A of a sparse q, as a run file holds it.
struct SparseQ {
  SparsePattern pattern;
  Vector precision;
  Vector curvature;  ///< P - Q, if a resume needs it and no pass can give it.
  /// The first weight of each large grouping, if q is used through solves and not through a factor.
  std::vector<Index> solved_starts;
  /// If there are any, the sets of weights from one of these to the next are independent of each other, and the weights
  /// before the first follow from them as under P. The entries between the sets are left out.
  std::vector<Index> factor_starts;
  KroneckerBlocks products = {};  ///< The part of Q that `precision` leaves out.

  /// A q whose weights are independent, with one sd.
  static SparseQ spherical(Index size, double sd);
  /// Without `pattern.columns` it leaves out the kEntryArrays.
  [[nodiscard]] Record save() const;
  static SparseQ load(const Record& record);

  /// The arrays of the Record that have a number for each entry. Until they are needed whole, they may be Slabs.
  static constexpr std::array kEntryArrays{"columns", "values", "curvature"};
  /// Sets one of those.
  static void set_entries(Record& record, const std::string& name, Slabs entries);
  /// The Record without them.
  static Record outline(Record record);
  /// The Record with them in memory.
  static Record held(Record record);
  /// A Record from a file, with the names of its dimensions, which reading loses.
  static Record renamed(const Record& record);
};

/// Factorises the precision. The result takes designs with `dense` dense columns. Any `points` are as
/// `dissection_order` takes them.
std::shared_ptr<const Posterior> sparse_posterior(Vector mean, const SparseQ& q, Index dense,
                                                  const Matrix& points = {});
/// What that gives for a q with `solved_starts`.
std::shared_ptr<const Posterior> solved_posterior(Vector mean, const SparseQ& q);

}  // namespace lgm
