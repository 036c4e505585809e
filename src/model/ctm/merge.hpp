#pragma once

#include "core/matrix.hpp"

namespace lgm {

/// Merges topics, which are rows of word counts, until `wanted` are left: each time the pair that loses least
/// likelihood. A fit with spare topics splits true ones but seldom misses any, so this avoids the optima that trap a
/// random start.
Matrix merged_topics(Matrix counts, Index wanted);

}  // namespace lgm
