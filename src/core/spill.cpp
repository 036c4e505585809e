#include "core/spill.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <system_error>

#include "core/atomic_file.hpp"

namespace lgm {

std::shared_ptr<void> Spill::allocate(std::size_t bytes) {
  const int file = ::open(Replacement(near_).temporary().c_str(), O_RDWR | O_CLOEXEC);
  // A full disk would kill the process at its first write to a page that has no room reserved.
  int error = file < 0 ? errno : ::posix_fallocate(file, 0, static_cast<off_t>(bytes));
  void* start = error == 0 ? ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : nullptr;
  if (start == MAP_FAILED) error = errno;
  if (file >= 0) ::close(file);
  if (error != 0)
    throw std::runtime_error(fmt::format("cannot keep {} MB of the posterior in a scratch file beside {}: {}.",
                                         bytes / 1'000'000, near_.name(), std::generic_category().message(error)));
  const std::scoped_lock lock(changing_);
  mappings_[start] = bytes;
  return {start, [spill = shared_from_this(), bytes](void* own) {
            const std::scoped_lock ending(spill->changing_);
            spill->mappings_.erase(own);
            ::munmap(own, bytes);
          }};
}

void Spill::release() const {
  const std::scoped_lock lock(changing_);
  for (const auto& [start, bytes] : mappings_) ::madvise(start, bytes, MADV_DONTNEED);
}

}  // namespace lgm
