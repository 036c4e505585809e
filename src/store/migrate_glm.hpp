#pragma once

#include "core/record.hpp"

namespace lgm {

/// The part of the migration to version 6 that concerns a GLM. Up to version 5, a small GLM without a formula had no
/// terms, and a dense q had its weights function by function. Returns whether q has other coordinates now.
bool migrate_glm(Record& file);
/// Up to version 10, a GLM's moments had the `response` and the `tails` from which their `spread` follows.
void store_spread(Record& file);

}  // namespace lgm
