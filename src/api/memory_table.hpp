#pragma once

#include "data/formats/source.hpp"
#include "lgm/lgm.hpp"

namespace lgm {

/// One rank's table, read as a file would be. It refuses columns of unequal lengths, and `rows` must outlast it.
std::unique_ptr<Source> open_memory_table(const Table& rows, int rank);

}  // namespace lgm
