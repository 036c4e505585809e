// What netCDF, AnnData and pandas mean by the groups and attributes that they write.
#pragma once

#include "hdf5/dataset.hpp"

namespace lgm::hdf5 {

/// The member of a group as the program that wrote it would read it. It is nothing if the member holds no column: an
/// ordinary group, or a netCDF dimension without values. Refuses a column that cannot be read rightly.
std::optional<Dataset> open_column(hid_t group, const std::string& name);

/// Refuses a group that holds a table in a form that cannot be read.
void require_readable_group(hid_t group);

}  // namespace lgm::hdf5
