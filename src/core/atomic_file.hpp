#pragma once

#include <stdexcept>

#include "core/output_path.hpp"

namespace lgm {

/// What becomes of PATH.previous when a file replaces PATH.
enum class Previous {
  ignored,
  kept,     ///< The replaced file takes that name.
  removed,  ///< The previous checkpoint is deleted, since its run has ended or is being replaced.
};

struct Destination {
  OutputPath path;
  Previous previous = Previous::ignored;
};

/// A new file beside `path` that takes its place on `commit`, and is removed otherwise. A reader, or a crash at any
/// moment, sees the old file or the new one and never a part. The new file has the old one's permissions, as far
/// as the OutputPath allows them.
class Replacement {
 public:
  explicit Replacement(const OutputPath& path);
  ~Replacement();
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;

  /// An empty file, to write to.
  [[nodiscard]] const std::string& temporary() const { return temporary_; }
  /// Runs a library's work on that file, and puts the path into the message of its failure.
  template <class Work>
  void write(Work work) const {
    try {
      work();
    } catch (const std::runtime_error& error) {
      fail(error.what());
    }
  }
  /// Syncs the closed file, renames it and syncs the folder.
  void commit(Previous previous = Previous::ignored);
  [[noreturn]] void fail(const std::string& cause) const;

 private:
  void sync(const std::string& path) const;
  void keep_previous() const;

  /// Takes from a file the permissions that `output_` does not allow.
  void narrow(const std::string& path) const;

  OutputPath output_;
  std::string path_;
  std::string target_;
  std::string temporary_;
};

/// Removes the files of this process's live Replacements. It is safe in a signal handler.
void remove_live_temporaries();

/// Whether a Replacement could have given its file this name.
bool is_temporary(const std::string& path);

/// Removes the files of Replacements of `path` that were never finished, if they are this old.
void remove_temporaries(const std::string& path, double least_seconds);
/// Without a lock, a younger temporary file may be another job's.
inline constexpr double kSecondsUntilStale = 3600;

/// Refuses a path at which a Replacement could not put a file.
void require_writable(const OutputPath& path);

}  // namespace lgm
