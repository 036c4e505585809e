#pragma once

namespace lgm {

/// Limits the BLAS to one thread during its lifetime, and then restores the former count. A threaded BLAS would add in
/// an order that depends on its thread count, so a pass runs its own threads on separate blocks instead. The
/// sessions of several threads may overlap, and the last to end restores the count.
class BlasSession {
 public:
  BlasSession();
  ~BlasSession();
  BlasSession(const BlasSession&) = delete;
  BlasSession& operator=(const BlasSession&) = delete;

 private:
  int openmp_threads_before_;
};

/// A thread that a session starts must call this first, because OpenMP keeps a thread count for each thread.
void use_one_blas_thread_here();

}  // namespace lgm
