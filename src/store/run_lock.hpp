#pragma once

#include "core/output_path.hpp"

namespace lgm {

/// One job's claim on a run file, as a lock on RUN.h5.lock. However the job ends, the system releases it.
/// The lock is by fcntl, because GPFS and some Lustre mounts keep an flock to one node.
class RunLock {
 public:
  /// Refuses a run that another job holds, or a path that cannot be written. Clears what killed jobs left there.
  explicit RunLock(const OutputPath& path);
  ~RunLock();
  RunLock(const RunLock&) = delete;
  RunLock& operator=(const RunLock&) = delete;

  /// Empty unless the lock may fail to keep another job out.
  [[nodiscard]] const std::string& warning() const { return warning_; }

 private:
  /// Takes the lock. Returns false if another job holds it, or has just removed the lock file.
  bool try_lock();
  /// The same for a lock file that this user may not write. It removes one that nobody holds.
  bool try_foreign_lock();
  void warn_unlocked(const std::string& cause);
  /// The first line of the lock file, which names the job that wrote it.
  [[nodiscard]] std::string holder() const;
  [[nodiscard]] bool is_in_place() const;
  void release();

  std::string run_;
  std::string name_;
  int descriptor_ = -1;
  std::string warning_;
};

}  // namespace lgm
