#pragma once

#include <mpi.h>

namespace lgm {

/// The ranks that a program using the library has chosen.
struct Communicator {
  MPI_Comm handle = MPI_COMM_SELF;
};

}  // namespace lgm
