#pragma once

#include "model/terms/term.hpp"

namespace lgm {

/// The sum of two independent terms of the same columns, each a single block with `penalties_in` and closed
/// `pull_products`, as one term with the first's label. The `pairs` of a weight of each stay on the pattern of q even
/// if no training row has both, so that a new row that does needs no solve.
Term summed(const Term& first, const Term& second, Index penalties_of_first,
            const std::function<std::vector<std::array<Index, 2>>()>& pairs);

}  // namespace lgm
