#pragma once

#include "cluster/cluster.hpp"
#include "core/matrix.hpp"

namespace lgm {

/// One line a row, each number in the shortest form that reads back to the same bits. NaN is NA.
std::string csv_lines(const Matrix& rows);

/// Collective. In each round every rank makes some lines, and the root writes them in rank order, after `amend` if
/// there is one. The file is replaced atomically, and is gzipped if its name ends in .gz.
void write_csv(Cluster& cluster, const std::string& path, const Strings& names, Index rounds,
               const std::function<std::string(Index round)>& make_lines,
               const std::function<std::string(std::string_view)>& amend = {});

}  // namespace lgm
