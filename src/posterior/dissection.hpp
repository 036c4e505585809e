#pragma once

#include "posterior/sparse_symmetric.hpp"

namespace lgm {

/// Nested dissection by straight cuts, for weights that lie in a plane. On a mesh it is far quicker than a search of
/// the graph, and fills less. `points` has a column for each weight, which is NaN for one that lies nowhere and so goes
/// last. Returns the weights in the order of their elimination.
std::vector<Index> dissection_order(const SparsePattern& pattern, const Matrix& points);

}  // namespace lgm
