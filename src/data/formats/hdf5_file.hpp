#pragma once

#include "data/formats/source.hpp"

namespace lgm {

/// The arguments are those of hdf5::Table. Ranks share it by ranges of rows.
std::unique_ptr<Source> open_hdf5(const std::string& path, const Strings& datasets, Index matrix_width);

}  // namespace lgm
