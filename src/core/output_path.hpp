#pragma once

#include "core/types.hpp"

namespace lgm {

/// The absolute path, after any symbolic links. The last may point at a file that is not there yet.
std::string link_target(const std::string& path);

// The files that stand beside a run file.
inline std::string previous_of(const std::string& path) { return link_target(path) + ".previous"; }
inline std::string lock_of(const std::string& path) { return link_target(path) + ".lock"; }

/// A path that is none of a command's inputs. Every writer of files takes one, so none can skip the check.
class OutputPath {
 public:
  /// `inputs` are the files that the command or its run reads. Refuses a path that is one of them under any name, or
  /// whose lock or previous checkpoint would be.
  OutputPath(std::string path, const Strings& inputs);

  /// As the user gave it.
  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  std::string name_;
};

}  // namespace lgm
