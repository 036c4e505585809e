#include "services/hosted_call.hpp"

#include <mutex>
#include "core/blas_session.hpp"
#include "core/threads.hpp"
#include "hdf5/library.hpp"

namespace lgm::services {

void hosted_call(Cluster& cluster, Observer& observer, int threads, const std::function<void(Context&)>& work,
                 Turn turn) {
  static std::recursive_mutex turns;
  std::unique_lock lock(turns, std::defer_lock);
  std::optional<hdf5::ErrorPrintingGuard> hdf5_errors;
  if (turn == Turn::own) {
    lock.lock();
    hdf5_errors.emplace();
  } else {
    cluster.ledger().path().turn_off();
  }
  const BlasSession blas;
  Context context{cluster, observer, threads};
  try {
    cluster.run([&] {
      reserve_blas_workspace(threads);
      work(context);
    });
  } catch (const AgreedFailure&) {
    release_threads();
    throw;
  }
  release_threads();
}

}  // namespace lgm::services
