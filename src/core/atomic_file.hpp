#pragma once

#include "core/types.hpp"

namespace lgm {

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
  void commit();
  [[noreturn]] void fail(const std::string& cause) const;

 private:
  void sync(const std::string& path) const;

  std::string path_;
  std::string target_;
  std::string temporary_;
};

/// Refuses a path at which a Replacement could not put a file.
void require_writable(const std::string& path);
/// Refuses an output that would replace one of the inputs.
void require_not_an_input(const std::string& output, const Strings& inputs);

}  // namespace lgm
