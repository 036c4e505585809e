#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/types.hpp"

namespace lgm {

/// Has a forked process fill `count` indices, and kills that process if the wait is interrupted. This is for a library
/// call that is long, cannot be stopped, or takes over signals. `fill` must call neither MPI nor the BLAS.
std::vector<Index> indices_from_child(Index count, const std::function<void(std::span<Index>)>& fill);

}  // namespace lgm
