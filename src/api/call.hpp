#pragma once

#include "api/memory_table.hpp"
#include "cluster/cluster.hpp"
#include "cluster/communicator.hpp"
#include "core/blas_session.hpp"

namespace lgm {

/// One collective call of the library. It leaves the caller's signals alone, and restores its BLAS threads.
template <class Work>
auto library_call(Communicator ranks, Work work) {
  const BlasSession blas;
  Stop stop;
  Cluster cluster(stop, ranks);
  try {
    return work(cluster);
  } catch (const AgreedFailure& failure) {
    if (failure.kind == AgreedFailure::Kind::bad_input) throw BadInput(failure.message);
    throw std::runtime_error(failure.message);
  } catch (const std::exception&) {
    if (cluster.size() > 1) cluster.abort(1);  // The other ranks may be waiting in any collective.
    throw;
  }
}

/// Collective.
inline std::unique_ptr<Source> open_on_all(Cluster& cluster, const Table& rows) {
  std::unique_ptr<Source> table;
  cluster.together([&] { table = open_memory_table(rows, cluster.rank()); });
  return table;
}

}  // namespace lgm
