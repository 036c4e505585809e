#pragma once

#include "core/matrix.hpp"

namespace lgm {

/// Adds up rows of word counts until `wanted` are left: each time the two whose tokens lose the least likelihood.
/// A fit with spare topics splits true ones but seldom misses any, so this avoids the optima that trap a random start.
Matrix merged_topics(Matrix counts, Index wanted);

}  // namespace lgm
