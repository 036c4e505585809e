// The state of the HDF5 library that belongs to the whole process.
#pragma once

#include <functional>
#include <stdexcept>

namespace lgm::hdf5 {

/// A system call failed, so the fault is not in the file's content.
struct SystemFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Call this before any other HDF5 function, in a program that closes all its own files. It turns off HDF5's clean-up
/// at exit, which crashes after a failed close. A library must not call it: its host may rely on that clean-up.
void own_library();
/// Whether `own_library` has been called.
bool survives_failed_close();

/// Readers and writers turn off HDF5's printing of errors. This gives a host program its own setting back.
class ErrorPrintingGuard {
 public:
  ErrorPrintingGuard();
  ~ErrorPrintingGuard() { restore_(); }
  ErrorPrintingGuard(const ErrorPrintingGuard&) = delete;
  ErrorPrintingGuard& operator=(const ErrorPrintingGuard&) = delete;

 private:
  std::function<void()> restore_;
};

}  // namespace lgm::hdf5
