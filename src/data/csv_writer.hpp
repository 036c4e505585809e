#pragma once

#include "cluster/cluster.hpp"
#include "core/matrix.hpp"
#include "core/output_path.hpp"

namespace lgm {

/// One line a row, each number in the shortest form that reads back to the same bits. NaN is NA. Any
/// `first_fields` start the lines, as they are.
std::string csv_lines(const Matrix& rows, const Strings& first_fields = {});

/// Collective. In each round every rank makes some lines, and the root writes them in rank order.
/// The file is replaced atomically, and is gzipped if its name ends in .gz.
void write_csv(Cluster& cluster, const OutputPath& path, const Strings& names, Index rounds,
               const std::function<std::string(Index round)>& make_lines);

}  // namespace lgm
