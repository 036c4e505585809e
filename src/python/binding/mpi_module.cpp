// The extension module lgm._mpi, which is loaded only when a communicator is given.
#include <nanobind/nanobind.h>
#include "cluster/mpi/mpi_transport.hpp"
#include "python/binding/transport_factory.hpp"

namespace lgm::python {

NB_MODULE(_mpi, module) {
  static TransportFactory factory = mpi_transport_of_handle;
  module.attr("transport") = nanobind::capsule(&factory);
  module.def("is_running", &is_mpi_running);
}

}  // namespace lgm::python
