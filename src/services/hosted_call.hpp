#pragma once

#include "core/spec.hpp"
#include "services/context.hpp"

namespace lgm::services {

/// Whether a call waits for those of other threads. Any that may use HDF5 must.
enum class Turn { own, shared };

/// The turn that a prediction needs. It is shared for a GLM or a GP with rows in memory.
inline Turn turn_to_predict(const Spec& spec, const DataView& rows) {
  return spec.model != ModelKind::ctm && is_in_memory(rows) ? Turn::shared : Turn::own;
}

/// One collective call from another program. It leaves that program's signals alone, and restores its BLAS threads and
/// the way in which its HDF5 reports errors. A failure on any rank becomes the same AgreedFailure on all.
void hosted_call(Cluster& cluster, Observer& observer, int threads, const std::function<void(Context&)>& work,
                 Turn turn = Turn::own);

}  // namespace lgm::services
