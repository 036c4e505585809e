#pragma once

#include <mpi.h>
#include "cluster/transport.hpp"

namespace lgm {

/// Collective. It works on a duplicate of the communicator, so that its messages never mix with the caller's.
std::unique_ptr<Transport> mpi_transport(MPI_Comm ranks);

}  // namespace lgm
