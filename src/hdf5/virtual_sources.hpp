#pragma once

#include "hdf5/handle.hpp"

namespace lgm::hdf5 {

/// HDF5 reads the fill value, without an error, where a virtual dataset's source is gone or it has none. This refuses
/// such a dataset. Other datasets pass.
void require_virtual_sources(hid_t dataset, const std::string& name);

}  // namespace lgm::hdf5
