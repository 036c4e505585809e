#pragma once

#include "cluster/transport.hpp"

namespace lgm::python {

/// What lgm._mpi hands to lgm._core in a capsule, so that only the first links to MPI. It takes the Fortran handle of a
/// communicator.
using TransportFactory = std::unique_ptr<Transport> (*)(int communicator);

}  // namespace lgm::python
