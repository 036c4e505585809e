#pragma once

#include <mpi.h>
#include "cluster/transport.hpp"

namespace lgm {

/// Collective. It works on a duplicate of the communicator, so that its messages never mix with the caller's.
std::unique_ptr<Transport> mpi_transport(MPI_Comm ranks);
/// The same for a communicator's Fortran handle, which is how other languages pass one.
std::unique_ptr<Transport> mpi_transport_of_handle(int handle);

/// Whether MPI has been started, and not yet ended.
bool is_mpi_running();

}  // namespace lgm
