#pragma once

#include "data/formats/source.hpp"
#include "data/views.hpp"

namespace lgm {

/// One rank's table, read as a file would be, or null if the data is in files. It refuses documents and columns of
/// unequal lengths. `view` must outlast it.
std::unique_ptr<Source> open_memory_table(const DataView& view, int rank);

/// The same for a table that messages call `name`.
std::unique_ptr<Source> open_memory_table(const TableView& table, const std::string& name);

}  // namespace lgm
