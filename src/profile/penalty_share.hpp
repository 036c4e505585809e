#pragma once

#include "profile/chunked_rows.hpp"

namespace lgm {

/// What one rank lists of a term's penalties. That is one block of most terms, and nothing of an implicit one. Of local
/// chains it is the rank's own. The rows of a large shared prior, such as a mesh's, are cut into kParts parts, of which
/// each rank has a run.
struct PenaltyShare {
  static constexpr Index kParts = 64;

  /// Collective. One for each term.
  static std::vector<PenaltyShare> of_terms(const ChunkedRows& rows);

  /// Those of chains count from the rank's first weight, and those of a divided prior from the term's. Both ascend by
  /// their rows. A divided prior's end with the entries of later ranks whose columns are this one's.
  std::vector<PenaltyEntry> entries;
  std::vector<Index> starts = {};  ///< The first entry of each own chain or part, and then their end.
  bool is_divided = false;
  // The rest is of a divided prior.
  Part parts = {};
  Part weights = {};  ///< Those of its parts, from the term's first.
};

}  // namespace lgm
