#include "core/atomic_file.hpp"

#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <system_error>

#include "core/error.hpp"

namespace lgm {

namespace fs = std::filesystem;

std::string link_target(const std::string& path) {
  std::error_code error;
  const fs::path target = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? path : target.string();
}

Replacement::Replacement(std::string path)
    : path_(std::move(path)),
      target_(link_target(path_)),  // Writes through a link, and keeps it.
      temporary_(fmt::format("{}.{:08x}.tmp", target_, std::random_device()())) {}

Replacement::~Replacement() { ::unlink(temporary_.c_str()); }

void Replacement::fail(const std::string& cause) const {
  std::error_code ignored;
  fs::resize_file(temporary_, 0, ignored);  // A library that failed to close the file would keep its space.
  throw std::runtime_error(fmt::format("cannot write {}: {}.", path_, cause));
}

void Replacement::sync(const std::string& path) const {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const int error = descriptor < 0 || ::fsync(descriptor) != 0 ? errno : 0;
  if (descriptor >= 0) ::close(descriptor);
  if (error != 0 && error != EINVAL) fail(std::generic_category().message(error));  // EINVAL: it cannot sync a folder.
}

/// By a link, so that there is never a moment without the file itself. It is a spare, so a failure is none.
void Replacement::keep_previous() const {
  const Replacement spare(path_);
  std::error_code error;
  fs::create_hard_link(target_, spare.temporary_, error);
  if (error) fs::copy_file(target_, spare.temporary_, error);
  if (!error) fs::rename(spare.temporary_, previous_of(path_), error);
}

void Replacement::commit(Previous previous) {
  sync(temporary_);
  std::error_code error;
  if (previous == Previous::kept) keep_previous();
  if (previous == Previous::removed) fs::remove(previous_of(path_), error);
  fs::rename(temporary_, target_, error);
  if (error) fail(error.message());
  sync(fs::path(target_).parent_path());
}

void remove_temporaries(const std::string& path, double least_seconds) {
  const fs::path target = link_target(path);
  const std::string stem = target.filename().string() + ".";
  const char* ending = "[0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f].tmp";
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(target.parent_path(), ignored)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(stem) || ::fnmatch(ending, &name[stem.size()], 0) != 0) continue;
    const std::chrono::duration<double> age = fs::file_time_type::clock::now() - entry.last_write_time(ignored);
    if (least_seconds == 0 || age.count() >= least_seconds) fs::remove(entry, ignored);
  }
}

void require_writable(const std::string& path) {
  std::error_code ignored;
  if (path.empty() || (fs::exists(path, ignored) && !fs::is_regular_file(path, ignored))) {
    refuse("cannot write '{}': it is not an ordinary file.", path);
  }
  const fs::path folder = fs::absolute(path).parent_path();
  if (::access(folder.c_str(), W_OK | X_OK) != 0) {
    refuse("cannot write {}: {}: {}.", path, folder.string(), std::generic_category().message(errno));
  }
  const Replacement trial(path);
  if (!std::ofstream(trial.temporary())) refuse("cannot write {}: {}.", path, std::generic_category().message(errno));
}

void require_not_an_input(const std::string& output, const Strings& inputs) {
  for (const std::string& input : inputs) {
    std::error_code absent;
    if (fs::equivalent(output, input, absent)) refuse("{} is an input, so it cannot be the output too.", output);
  }
}

}  // namespace lgm
