// The files of related(). Their ids are spelled as the levels of a column are.
#pragma once

#include <array>

#include "core/matrix.hpp"

namespace lgm {

/// A table with a header and three columns: an id and its two parents. An unknown parent is empty, NA, . or 0.
struct Pedigree {
  static Pedigree read(const std::string& path);

  /// Appends the animal and those of its ancestors that do not have this `mark` yet, parents first, and marks them.
  void add_ancestors(Index animal, Index mark, std::vector<Index>& marks, std::vector<Index>& out) const;

  Strings ids;                                ///< A parent without a row of its own is a founder.
  std::vector<std::array<Index, 2>> parents;  ///< -1 for one that is unknown.
  std::vector<Index> generations;             ///< 0 for a founder, and otherwise one more than that of either parent.
};

/// A symmetric matrix whose header has the ids. A first column may repeat them.
struct RelationshipMatrix {
  static RelationshipMatrix read(const std::string& path);

  Strings ids;
  Matrix values;
};

}  // namespace lgm
