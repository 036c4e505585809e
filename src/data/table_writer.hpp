#pragma once

#include "cluster/cluster.hpp"
#include "core/matrix.hpp"
#include "core/output_path.hpp"

namespace lgm {

/// Collective. In each round every rank makes some rows of numbers, and the root writes them in rank order: as
/// `lgm convert` would if the name ends in .h5, and otherwise as CSV.
void write_table(Cluster& cluster, const OutputPath& path, const Strings& names, Index rounds,
                 const std::function<Matrix(Index round)>& make_rows);

}  // namespace lgm
