#pragma once

namespace lgm {

/// Threads belong to the pass, which gives each its own blocks, so OpenBLAS has only one while this lives.
class BlasSession {
 public:
  BlasSession();
  ~BlasSession();
  BlasSession(const BlasSession&) = delete;
  BlasSession& operator=(const BlasSession&) = delete;

 private:
  int threads_before_ = 1;
};

}  // namespace lgm
