// The extension module lgm._mpi, which is loaded only when a communicator is given.
#include <nanobind/nanobind.h>
#include "cluster/mpi/mpi_transport.hpp"
#include "python/binding/transport_factory.hpp"

namespace lgm::python {

NB_MODULE(_mpi, module) {
  static TransportFactory factory = [](int communicator) { return mpi_transport(MPI_Comm_f2c(communicator)); };
  module.attr("transport") = nanobind::capsule(&factory);
  module.def("is_running", [] {
    int has_started = 0;
    int has_ended = 0;
    MPI_Initialized(&has_started);
    MPI_Finalized(&has_ended);
    return has_started != 0 && has_ended == 0;
  });
}

}  // namespace lgm::python
