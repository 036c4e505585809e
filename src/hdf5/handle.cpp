#include "hdf5/handle.hpp"

#include "hdf5/library.hpp"

namespace lgm::hdf5 {

void throw_last_error() {
  struct Cause {
    std::string text = "an HDF5 call failed";
    bool is_memory = false;
  } cause;
  const auto keep = [](unsigned /*depth*/, const H5E_error2_t* error, void* kept) {
    const bool is_memory = error->maj_num == H5E_RESOURCE && error->min_num == H5E_NOSPACE;
    *static_cast<Cause*>(kept) = {error->desc, is_memory};
    return herr_t{0};
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_DOWNWARD, keep, &cause);
  if (cause.is_memory) throw std::bad_alloc();

  // A failed system call comes with a dump of its arguments.
  constexpr std::string_view kBefore = "error message = '";
  const std::size_t found = cause.text.find(kBefore);
  if (found == std::string::npos) throw std::runtime_error(cause.text);
  cause.text.erase(0, found + kBefore.size());
  throw SystemFailure(cause.text.substr(0, cause.text.find('\'')));
}

}  // namespace lgm::hdf5
