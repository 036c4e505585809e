#pragma once

#include <hdf5.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace lgm::hdf5 {

/// Call before any other HDF5 function, on each thread: errors are thrown, so HDF5 need not print them.
inline void silence_errors() { H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr); }

/// Throws the innermost cause on HDF5's error stack: a std::bad_alloc, a SystemFailure or a std::runtime_error.
[[noreturn]] void throw_last_error();

/// Returns the result of an HDF5 call, or throws if it is negative, which means failure.
template <class Result>
Result checked(Result result) {
  if (result < 0) throw_last_error();
  return result;
}

/// Owns an identifier. Whatever was written to must be closed by `close`: a full disk may show only there.
class Handle {
 public:
  explicit Handle(hid_t id) : id_(checked(id)) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  Handle& operator=(Handle&&) = delete;
  ~Handle() {
    if (id_ >= 0) H5Idec_ref(id_);
  }

  void close() { checked(H5Idec_ref(std::exchange(id_, H5I_INVALID_HID))); }
  operator hid_t() const { return id_; }  // NOLINT(google-explicit-constructor)

 private:
  hid_t id_;
};

}  // namespace lgm::hdf5
