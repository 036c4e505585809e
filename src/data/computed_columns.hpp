#pragma once

#include "core/spec.hpp"
#include "data/cells.hpp"
#include "data/shard.hpp"
#include "formula/arithmetic.hpp"

namespace lgm {

/// Fills a chunk's computed columns from its other ones, and cuts it short at a value that is not finite.
void compute_columns(Cells& cells, Chunk& chunk);

/// Whether a code among a column's levels stands for this text.
bool is_level_named(const Column& column, const Strings& names, double code, const std::string& text);

/// Collective. Completes the expressions from the training rows, as they were read. It refuses a comparison with a
/// category that no row has. Returns whether it gave any scale() its moments, so that the rows must be read again.
bool settle_expressions(Cluster& cluster, const Spec& spec, const Shard& shard, Schema& schema);

}  // namespace lgm
