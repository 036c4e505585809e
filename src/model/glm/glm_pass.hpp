#pragma once

#include "model/glm/prior.hpp"
#include "model/latent.hpp"

namespace lgm {

/// The pass works on the standardised weights and the root whitens its sums, so a categorical column costs one
/// entry a row. Unless `full_curvature`, time is linear in the non-zeros and memory in the number of weights.
std::unique_ptr<LatentPass> begin_glm_pass(const Design& design, const Prior& prior, bool full_curvature,
                                           const Query& query, const Point& point);

}  // namespace lgm
