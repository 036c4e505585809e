#include "core/output_path.hpp"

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
}

}  // namespace lgm
