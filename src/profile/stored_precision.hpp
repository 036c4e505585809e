// Between the ranks' parts of a Profile's precision and its entries in a run file. Those can be as many as the rows of
// the data, so they travel in slabs, and no rank holds them all.
#pragma once

#include "posterior/sparse.hpp"
#include "profile/profile.hpp"

namespace lgm {

/// The entries of P at one point, in the order of a SparsePattern. The zeros that eliminating the levels would fill in
/// are left out.
class ListedPrecision {
 public:
  /// Collective. With `factorizes`, it leaves out the entries between large groupings, and has no curvature.
  ListedPrecision(const Profile& profile, const ProfilePoint& point, bool factorizes);

  /// Collective. Gives the root a range of the array with this number in SparseQ::kEntryArrays.
  [[nodiscard]] std::vector<double> gather(Index array, Part wanted) const;
  /// On the root: the Record of the SparseQ. Its Slabs call `fetch`, which must have every rank call `gather`.
  [[nodiscard]] Record save(const std::function<std::vector<double>(Index array, Part wanted)>& fetch) const;

 private:
  /// Calls visit(row, column, H's entry, Q's entry) for the entries that this rank lists, in some rows of P.
  template <class Visit>
  void each_listed(Part of_rows, Visit visit) const;

  const Profile& profile_;
  std::shared_ptr<const BlockValues> curvature_;
  PriorValues prior_;  ///< Only the root has its shared part.
  std::vector<Index> factor_starts_;
  bool keeps_curvature_;
  Part own_rows_;              ///< The rows that this rank lists. The root's begin with the shared ones.
  std::vector<Index> starts_;  ///< The place of the first entry of each of those, and then the end.
  Index size_ = 0;
  Record outline_;
};

/// Collective. This rank's part of a stored q's curvature. Only the root's Record needs the SparseQ::kEntryArrays.
std::shared_ptr<const BlockValues> own_curvature(const Profile& profile, const Record& stored);

}  // namespace lgm
