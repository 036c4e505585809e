#pragma once

#include "api/memory_table.hpp"
#include "cluster/cluster.hpp"
#include "cluster/communicator.hpp"
#include "core/blas_session.hpp"
#include "hdf5/library.hpp"

namespace lgm {

/// One collective call of the library. It leaves the caller's signals alone, and restores its BLAS threads and the way
/// its HDF5 reports errors.
template <class Work>
auto library_call(Communicator ranks, Work work) {
  const BlasSession blas;
  const hdf5::ErrorPrintingGuard hdf5_errors;
  Stop stop;
  Cluster cluster(stop, ranks);
  std::invoke_result_t<Work, Cluster&> result;
  try {
    cluster.run([&] {
      reserve_blas_workspace(1);
      result = work(cluster);
    });
  } catch (const AgreedFailure& failure) {
    if (failure.kind == AgreedFailure::Kind::bad_input) throw BadInput(failure.message);
    throw std::runtime_error(failure.message);
  }
  return result;
}

}  // namespace lgm
