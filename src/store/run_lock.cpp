#include "store/run_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <thread>

#include "core/atomic_file.hpp"
#include "core/error.hpp"
#include "core/stopwatch.hpp"

namespace lgm {
namespace {

/// The ranks of a killed mpirun live for two more seconds.
constexpr double kSecondsToWait = 4;
/// Without a lock, a younger temporary file may be another job's.
constexpr double kSecondsUntilStale = 3600;

std::string last_error() { return std::generic_category().message(errno); }

}  // namespace

RunLock::RunLock(const std::string& path) {
  require_writable(path);
  name_ = link_target(path) + ".lock";
  for (const Stopwatch waited; !try_lock(path); std::this_thread::sleep_for(std::chrono::milliseconds(100))) {
    if (waited.seconds() < kSecondsToWait) continue;
    std::string holder;
    std::getline(std::ifstream(name_), holder);
    refuse("another job is writing {} ({}).\nStop it, wait for it, or choose another --out.", path, holder);
  }
  remove_temporaries(path, warning_.empty() ? 0 : kSecondsUntilStale);
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  const std::string holder = fmt::format("process {} on {}\n", ::getpid(), host.data());
  // This also finds a full disk or quota before any work is done.
  if (::ftruncate(descriptor_, 0) != 0 || ::write(descriptor_, holder.data(), holder.size()) < 0) {
    const std::string cause = last_error();
    release();
    refuse("cannot write {}: {}.", path, cause);
  }
}

RunLock::~RunLock() { release(); }

bool RunLock::try_lock(const std::string& path) {
  descriptor_ = ::open(name_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor_ < 0) refuse("cannot write {}: {}: {}.", path, name_, last_error());
  const bool is_locked = ::flock(descriptor_, LOCK_EX | LOCK_NB) == 0;
  if (!is_locked && errno != EWOULDBLOCK) {
    warning_ = fmt::format("{} cannot be locked ({}), so take care that no other job writes it.", path, last_error());
    return true;
  }
  if (is_locked && is_in_place()) return true;
  ::close(descriptor_);
  return false;
}

bool RunLock::is_in_place() const {
  struct stat named {};
  struct stat held {};
  return ::stat(name_.c_str(), &named) == 0 && ::fstat(descriptor_, &held) == 0 && named.st_ino == held.st_ino;
}

void RunLock::release() {
  if (is_in_place()) ::unlink(name_.c_str());
  ::close(descriptor_);
}

}  // namespace lgm
