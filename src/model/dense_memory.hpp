#pragma once

#include "core/spec.hpp"

namespace lgm {

/// Refuses a dense q whose matrices exceed the root's memory budget. `is_full` says whether passes give M x M curvature
/// matrices, as Latent::has_full_curvature does.
void require_memory(const Spec& spec, Index weights, bool is_full, int threads, Index blocks = 1);

}  // namespace lgm
