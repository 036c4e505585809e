#include "store/run_lock.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <thread>
#include <utility>

#include "core/atomic_file.hpp"
#include "core/error.hpp"
#include "core/stopwatch.hpp"

namespace lgm {
namespace {

/// How long to wait for a lock. The ranks of a killed mpirun live, and hold theirs, for two more seconds.
constexpr double kSecondsToWait = 4;

std::string last_error() { return std::generic_category().message(errno); }

std::string host_name() {
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  return host.data();
}

/// Returns 0 or the error. The lock belongs to the descriptor, so closing another one of the file does not end it.
int lock_whole_file(int descriptor, short type) {
  struct flock whole {};
  whole.l_type = type;
  return ::fcntl(descriptor, F_OFD_SETLK, &whole) == 0 ? 0 : errno;
}

bool means_held(int error) { return error == EAGAIN || error == EACCES; }

}  // namespace

RunLock::RunLock(const OutputPath& path) : run_(path.name()), name_(lock_of(run_)) {
  require_writable(path);
  for (const Stopwatch waited; !try_lock(); std::this_thread::sleep_for(std::chrono::milliseconds(100))) {
    if (waited.seconds() < kSecondsToWait) continue;
    refuse("another job is writing {} ({}).\nStop it, wait for it, or choose another --out.", run_, holder());
  }
  const std::string earlier = holder();
  if (warning_.empty() && earlier.starts_with("process ") && !earlier.ends_with(" on " + host_name())) {
    warning_ = fmt::format(
        "{} names {}, which is another host. That is harmless if the job was killed. If it still runs, locks on this "
        "file system do not reach across hosts: stop one of the two jobs.",
        name_, earlier);
  }
  remove_temporaries(run_, warning_.empty() ? 0 : kSecondsUntilStale);
  if (descriptor_ < 0) return;

  // This also finds a full disk or quota before any work is done.
  const std::string own = fmt::format("process {} on {}\n", ::getpid(), host_name());
  if (::ftruncate(descriptor_, 0) != 0 || ::write(descriptor_, own.data(), own.size()) < 0) {
    const std::string cause = last_error();
    release();
    refuse("cannot write {}: {}.", run_, cause);
  }
}

RunLock::~RunLock() { release(); }

bool RunLock::try_lock() {
  descriptor_ = ::open(name_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
  if (descriptor_ < 0 && errno == EACCES) return try_foreign_lock();
  if (descriptor_ < 0) refuse("cannot write {}: {}: {}.", run_, name_, last_error());
  const int error = lock_whole_file(descriptor_, F_WRLCK);
  if (error != 0 && !means_held(error)) {
    warn_unlocked(std::generic_category().message(error));
    return true;
  }
  if (error == 0 && is_in_place()) {
    ::fchmod(descriptor_, 0644);  // Another user can then tell whether it is held.
    return true;
  }
  ::close(std::exchange(descriptor_, -1));
  return false;
}

bool RunLock::try_foreign_lock() {
  descriptor_ = ::open(name_.c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
  const bool is_readable = descriptor_ >= 0;
  const bool is_free = !is_readable || (!means_held(lock_whole_file(descriptor_, F_RDLCK)) && is_in_place());
  const bool is_stuck = is_free && ::unlink(name_.c_str()) != 0 && errno != ENOENT;
  if (is_readable) ::close(std::exchange(descriptor_, -1));
  if (is_stuck || !is_readable) warn_unlocked(name_ + " was left by another user");
  return is_stuck;
}

void RunLock::warn_unlocked(const std::string& cause) {
  warning_ = fmt::format("{} cannot be locked ({}), so take care that no other job writes it.", run_, cause);
}

std::string RunLock::holder() const {
  std::string line;
  std::getline(std::ifstream(name_), line);
  return line;
}

bool RunLock::is_in_place() const {
  struct stat named {};
  struct stat held {};
  return ::stat(name_.c_str(), &named) == 0 && ::fstat(descriptor_, &held) == 0 && named.st_ino == held.st_ino;
}

void RunLock::release() {
  if (descriptor_ < 0) return;
  if (is_in_place()) ::unlink(name_.c_str());
  ::close(std::exchange(descriptor_, -1));
}

}  // namespace lgm
