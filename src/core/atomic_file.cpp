#include "core/atomic_file.hpp"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <filesystem>
#include <random>

#include "core/error.hpp"

namespace lgm {

namespace fs = std::filesystem;

namespace {

/// The names of the live Replacements' files, for a signal handler. No command has more than two at once.
std::array<std::atomic<const char*>, 4> live_temporaries;

void swap_live_temporary(const char* before, const char* after) {
  for (std::atomic<const char*>& slot : live_temporaries) {
    if (const char* expected = before; slot.compare_exchange_strong(expected, after)) return;
  }
}

std::string temporary_beside(const std::string& target) {
  return fmt::format("{}.{:08x}.tmp", target, std::random_device()());
}

}  // namespace

Replacement::Replacement(const OutputPath& path)
    : output_(path), path_(path.name()), target_(link_target(path_)), temporary_(temporary_beside(target_)) {
  // A file that replaces another is private until `commit` gives it the other's permissions.
  const gid_t group = path.only_group().value_or(-1);
  const mode_t mode = ::access(target_.c_str(), F_OK) == 0 ? 0600 : 0666 & path.permissions(group);
  swap_live_temporary(nullptr, temporary_.c_str());
  const int descriptor = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (descriptor >= 0 && ::close(descriptor) == 0) {
    std::ignore = ::chown(temporary_.c_str(), -1, group);  // Only a member may do so, and `narrow` covers the others.
    narrow(temporary_);
    return;
  }
  const int error = errno;
  swap_live_temporary(temporary_.c_str(), nullptr);
  throw std::runtime_error(fmt::format("cannot write {}: {}.", path_, std::generic_category().message(error)));
}

Replacement::~Replacement() {
  ::unlink(temporary_.c_str());
  swap_live_temporary(temporary_.c_str(), nullptr);
}

void Replacement::fail(const std::string& cause) const {
  std::error_code ignored;
  fs::resize_file(temporary_, 0, ignored);  // Free the disk space, even if a library still holds the file open.
  throw std::runtime_error(fmt::format("cannot write {}: {}.", path_, cause));
}

void Replacement::narrow(const std::string& path) const {
  if (struct stat status{}; ::stat(path.c_str(), &status) == 0)
    ::chmod(path.c_str(), status.st_mode & output_.permissions(status.st_gid));
}

void Replacement::sync(const std::string& path) const {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const int error = descriptor < 0 || ::fsync(descriptor) != 0 ? errno : 0;
  if (descriptor >= 0) ::close(descriptor);
  if (error != 0 && error != EINVAL) fail(std::generic_category().message(error));  // EINVAL: it cannot sync a folder.
}

/// Keeps the old file as PATH.previous by a hard link, not a rename, so that PATH exists at every moment. The previous
/// checkpoint is only a backup, so failing to keep it is not an error.
void Replacement::keep_previous() const {
  const std::string backup = temporary_beside(target_);
  std::error_code error;
  fs::create_hard_link(target_, backup, error);
  if (error) fs::copy_file(target_, backup, error);
  narrow(backup);
  if (!error) fs::rename(backup, previous_of(path_), error);
  fs::remove(backup, error);
}

void Replacement::commit(Previous previous) {
  sync(temporary_);
  if (struct stat old{}; ::stat(target_.c_str(), &old) == 0) {
    // Only root may keep the owner, and only a member may keep the group. Some file systems have neither.
    std::ignore = ::chown(temporary_.c_str(), ::geteuid() == 0 ? old.st_uid : ::geteuid(), old.st_gid);
    struct stat own {};
    ::stat(temporary_.c_str(), &own);
    ::chmod(temporary_.c_str(), old.st_mode & output_.permissions(own.st_gid));
  }
  std::error_code error;
  if (previous == Previous::kept) keep_previous();
  fs::rename(temporary_, target_, error);
  if (error) fail(error.message());
  if (previous == Previous::removed) fs::remove(previous_of(path_), error);
  sync(fs::path(target_).parent_path());
}

void remove_live_temporaries() {
  for (const std::atomic<const char*>& slot : live_temporaries) {
    if (const char* name = slot) ::unlink(name);
  }
}

bool is_temporary(const std::string& path) {
  return ::fnmatch("*.[0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f].tmp", path.c_str(), 0) == 0;
}

void remove_temporaries(const std::string& path, double least_seconds) {
  const fs::path target = link_target(path);
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(target.parent_path(), ignored)) {
    if (!is_temporary(entry.path()) || entry.path().stem().stem() != target.filename()) continue;
    const std::chrono::duration<double> age = fs::file_time_type::clock::now() - entry.last_write_time(ignored);
    if (least_seconds == 0 || age.count() >= least_seconds) fs::remove(entry, ignored);
  }
}

void require_writable(const OutputPath& path) {
  const std::string& name = path.name();
  std::error_code ignored;
  if (name.empty() || (fs::exists(name, ignored) && !fs::is_regular_file(name, ignored))) {
    refuse("cannot write '{}': it is not an ordinary file.", name);
  }
  const fs::path folder = fs::path(link_target(name)).parent_path();
  if (::access(folder.c_str(), W_OK | X_OK) != 0) {
    refuse("cannot write {}: {}: {}.", name, folder.string(), std::generic_category().message(errno));
  }
  try {
    const Replacement trial(path);
  } catch (const std::runtime_error& error) {
    throw InputError(error.what());
  }
}

}  // namespace lgm
