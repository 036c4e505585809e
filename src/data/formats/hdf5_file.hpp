#pragma once

#include "data/formats/source.hpp"

namespace lgm {

/// Opens an HDF5 table, which ranks divide among them by ranges of rows.
std::unique_ptr<Source> open_hdf5(const std::string& path, const Strings& datasets, const Numbered& numbered);

}  // namespace lgm
