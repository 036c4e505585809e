#pragma once

#include "model/terms/prior.hpp"

namespace lgm {

/// Q = Q_slow (x) Q_fast, in which the second's weights vary fastest. Theta is the first's, and then the second's. The
/// slow prior is `Prior::independent`, or else both are single blocks.
Prior kronecker(const Prior& slow, const Prior& fast);

/// Prior::times for such a product of two single blocks.
Matrix times_product(const std::array<Prior, 2>& factors, ConstSpan theta, Index entry, const Matrix& vectors);

}  // namespace lgm
