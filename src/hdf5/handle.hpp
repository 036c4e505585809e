#pragma once

#include <hdf5.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace lgm::hdf5 {

/// Call before any other HDF5 function.
inline void prepare_library() {
  H5dont_atexit();  // After a failed close, the library's own clean-up crashes at exit.
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

/// Passes on a result that is no failure, and otherwise throws the innermost cause on HDF5's error stack.
template <class Result>
Result checked(Result result) {
  if (result >= 0) return result;
  std::string cause = "an HDF5 call failed";
  const auto keep = [](unsigned /*depth*/, const H5E_error2_t* error, void* text) {
    *static_cast<std::string*>(text) = error->desc;
    return herr_t{0};
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_DOWNWARD, keep, &cause);
  // A failed system call comes with a dump of its arguments.
  constexpr std::string_view kBefore = "error message = '";
  if (const std::size_t found = cause.find(kBefore); found != std::string::npos) {
    cause.erase(0, found + kBefore.size());
    cause = cause.substr(0, cause.find('\''));
  }
  throw std::runtime_error(cause);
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
