#pragma once

#include "data/cells.hpp"

namespace lgm {

/// Fills a chunk's computed columns from its other ones, and cuts it short at a value that is not finite.
void compute_columns(Cells& cells, Chunk& chunk);

}  // namespace lgm
