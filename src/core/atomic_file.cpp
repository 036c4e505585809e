#include "core/atomic_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <random>
#include <system_error>

#include "core/error.hpp"

namespace lgm {

namespace fs = std::filesystem;

Replacement::Replacement(std::string path)
    : path_(std::move(path)),
      target_(fs::weakly_canonical(fs::absolute(path_))),  // Writes through a link, and keeps it.
      temporary_(fmt::format("{}.{:08x}.tmp", target_, std::random_device()())) {}

Replacement::~Replacement() { ::unlink(temporary_.c_str()); }

void Replacement::fail(const std::string& cause) const {
  throw std::runtime_error(fmt::format("cannot write {}: {}.", path_, cause));
}

void Replacement::sync(const std::string& path) const {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const int error = descriptor < 0 || ::fsync(descriptor) != 0 ? errno : 0;
  if (descriptor >= 0) ::close(descriptor);
  if (error != 0 && error != EINVAL) fail(std::generic_category().message(error));  // EINVAL: it cannot sync a folder.
}

void Replacement::commit() {
  sync(temporary_);
  std::error_code error;
  fs::rename(temporary_, target_, error);
  if (error) fail(error.message());
  sync(fs::path(target_).parent_path());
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
}

void require_not_an_input(const std::string& output, const Strings& inputs) {
  for (const std::string& input : inputs) {
    std::error_code absent;
    if (fs::equivalent(output, input, absent)) refuse("{} is an input, so it cannot be the output too.", output);
  }
}

}  // namespace lgm
