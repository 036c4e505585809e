#include "core/output_path.hpp"

#include <sys/stat.h>
#include <filesystem>

#include "core/error.hpp"

namespace lgm {

std::string link_target(const std::string& path) {
  namespace fs = std::filesystem;
  constexpr int kMostLinks = 40;
  std::error_code error;
  fs::path target = fs::absolute(path, error);
  for (int links = 0; links < kMostLinks && fs::is_symlink(target, error); ++links)
    target = target.parent_path() / fs::read_symlink(target, error);
  target = fs::weakly_canonical(target, error);
  return error ? path : target.string();
}

OutputPath::OutputPath(std::string path, const Strings& inputs) : name_(std::move(path)) {
  for (const std::string& written : {name_, previous_of(name_), lock_of(name_)}) {
    for (const std::string& input : inputs) {
      std::error_code absent;
      if (!std::filesystem::equivalent(written, input, absent)) continue;
      refuse("{} is an input of this command or of its run, and writing {} would replace it.\nChoose another --out.",
             input, name_);
    }
  }
  restrict_to_readers_of(inputs);
}

void OutputPath::restrict_by(const std::string& path, mode_t group_bit, mode_t other_bit) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || (status.st_mode & other_bit) != 0) return;
  const bool admits_group = (status.st_mode & group_bit) != 0 && (is_public_ || group_ == status.st_gid);
  group_ = admits_group ? std::optional(status.st_gid) : std::nullopt;
  is_public_ = false;
}

void OutputPath::restrict_to_readers_of(const Strings& inputs) {
  const std::string own = link_target(name_);
  for (const std::string& input : inputs) {
    const std::filesystem::path path = link_target(input);
    restrict_by(path, S_IRGRP, S_IROTH);
    // A closed folder guards an input too, unless the output lies behind the same guard.
    for (auto folder = path.parent_path(); folder.has_relative_path() && !own.starts_with(folder.string() + "/");
         folder = folder.parent_path())
      restrict_by(folder, S_IXGRP, S_IXOTH);
  }
}

OutputPath OutputPath::renamed(std::string path) const {
  OutputPath other = *this;
  other.name_ = std::move(path);
  return other;
}

mode_t OutputPath::permissions(gid_t group) const {
  return is_public_ ? ACCESSPERMS : (group_ == group ? S_IRWXU | S_IRWXG : S_IRWXU);
}

}  // namespace lgm
