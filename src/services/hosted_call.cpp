#include "services/hosted_call.hpp"

#include <mutex>
#include "core/blas_session.hpp"
#include "core/threads.hpp"
#include "hdf5/library.hpp"

namespace lgm::services {

void hosted_call(Cluster& cluster, Observer& observer, int threads, const std::function<void(Context&)>& work) {
  static std::recursive_mutex turn;
  const std::scoped_lock lock(turn);
  const BlasSession blas;
  const hdf5::ErrorPrintingGuard hdf5_errors;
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
