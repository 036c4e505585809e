#include "core/blas_session.hpp"

// Null unless the BLAS is OpenBLAS.
extern "C" {
[[gnu::weak]] int openblas_get_num_threads();
[[gnu::weak]] void openblas_set_num_threads(int);
}

namespace lgm {

BlasSession::BlasSession() {
  if (openblas_set_num_threads == nullptr) return;
  threads_before_ = openblas_get_num_threads();
  openblas_set_num_threads(1);
}

BlasSession::~BlasSession() {
  if (threads_before_ > 1) openblas_set_num_threads(threads_before_);
}

}  // namespace lgm
