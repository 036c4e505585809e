#pragma once

#include "core/types.hpp"

namespace lgm {

/// What becomes of PATH.previous when a file replaces PATH.
enum class Previous {
  ignored,
  kept,     ///< The replaced file takes that name.
  removed,  ///< It belongs to what is replaced.
};
struct Destination {
  std::string path;
  Previous previous = Previous::ignored;
};

/// The absolute path, after any symbolic links.
std::string link_target(const std::string& path);
inline std::string previous_of(const std::string& path) { return link_target(path) + ".previous"; }

/// A new file beside `path` that takes its place on `commit`, and is removed otherwise. A reader, or a crash at any
/// moment, sees the old file or the new one and never a part.
class Replacement {
 public:
  explicit Replacement(std::string path);
  ~Replacement();
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;

  /// Where to write.
  [[nodiscard]] const std::string& temporary() const { return temporary_; }
  /// Syncs the closed file, renames it and syncs the folder.
  void commit(Previous previous = Previous::ignored);
  [[noreturn]] void fail(const std::string& cause) const;

 private:
  void sync(const std::string& path) const;
  void keep_previous() const;

  std::string path_;
  std::string target_;
  std::string temporary_;
};

/// Removes the files of Replacements of `path` that were never finished, if they are this old.
void remove_temporaries(const std::string& path, double least_seconds);

/// Refuses a path at which a Replacement could not put a file.
void require_writable(const std::string& path);
/// Refuses an output that would replace one of the inputs.
void require_not_an_input(const std::string& output, const Strings& inputs);

}  // namespace lgm
