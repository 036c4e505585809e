#pragma once

#include <vector>

namespace lgm {

/// Threads belong to the pass, which gives each its own blocks, and a threaded BLAS would add in an order that depends
/// on its thread count. So the BLAS has one thread while this lives, and then gets its former number back.
class BlasSession {
 public:
  BlasSession();
  ~BlasSession();
  BlasSession(const BlasSession&) = delete;
  BlasSession& operator=(const BlasSession&) = delete;

 private:
  std::vector<int> threads_before_;
};

/// A thread that a session starts must call this first, because OpenMP keeps a thread count for each thread.
void use_one_blas_thread_here();

}  // namespace lgm
