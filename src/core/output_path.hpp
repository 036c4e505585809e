#pragma once

#include <sys/types.h>
#include <optional>
#include "core/types.hpp"

namespace lgm {

/// The absolute path, after any symbolic links. The last may point at a file that is not there yet.
std::string link_target(const std::string& path);

// The files that stand beside a run file.
inline std::string previous_of(const std::string& path) { return link_target(path) + ".previous"; }
inline std::string lock_of(const std::string& path) { return link_target(path) + ".lock"; }

/// A path that is none of a command's inputs. Every writer of files takes one, so none can skip the check. An output
/// tells of its inputs, so it is also readable only by those who can read them all.
class OutputPath {
 public:
  /// `inputs` are the files that the command or its run reads. Refuses a path that is one of them under any name, or
  /// whose lock or previous checkpoint would be.
  OutputPath(std::string path, const Strings& inputs);

  /// As the user gave it.
  [[nodiscard]] const std::string& name() const { return name_; }

  /// Leaves out the readers who cannot read these files.
  void restrict_to_readers_of(const Strings& inputs);
  /// A path that is known to be no input, with the same readers.
  [[nodiscard]] OutputPath renamed(std::string path) const;

  /// The most that a file of this group may allow.
  [[nodiscard]] mode_t permissions(gid_t group) const;
  /// The group that may read it, if others may not.
  [[nodiscard]] std::optional<gid_t> only_group() const { return is_public_ ? std::nullopt : group_; }

 private:
  /// `group_bit` and `other_bit` are the permissions that a reader needs of this file or folder.
  void restrict_by(const std::string& path, mode_t group_bit, mode_t other_bit);

  std::string name_;
  bool is_public_ = true;
  std::optional<gid_t> group_;
};

}  // namespace lgm
