#pragma once

#include "services/context.hpp"

namespace lgm::services {

/// One collective call from another program. It leaves that program's signals alone, and restores its BLAS threads and
/// the way in which its HDF5 reports errors. A failure on any rank becomes the same AgreedFailure on all. Calls from
/// several threads take turns, because those settings and the pool of threads belong to the whole process.
void hosted_call(Cluster& cluster, Observer& observer, int threads, const std::function<void(Context&)>& work);

}  // namespace lgm::services
