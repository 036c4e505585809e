#pragma once

#include "data/formats/source.hpp"

namespace lgm {

/// Ranks share it by ranges of rows.
std::unique_ptr<Source> open_hdf5(const std::string& path, const Strings& datasets, const Numbered& numbered);

}  // namespace lgm
