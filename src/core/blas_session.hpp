#pragma once

namespace lgm {

/// Makes an OpenBLAS suit the passes for the life of this object. Any other BLAS is left as it is.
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
