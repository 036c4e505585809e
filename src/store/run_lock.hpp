#pragma once

#include <string>

namespace lgm {

/// One job's claim on a run file, as a lock on RUN.h5.lock. However the job ends, the system releases it.
class RunLock {
 public:
  /// Refuses a run that another job holds, or a path that cannot be written. Clears what killed jobs left there.
  explicit RunLock(const std::string& path);
  ~RunLock();
  RunLock(const RunLock&) = delete;
  RunLock& operator=(const RunLock&) = delete;

  /// Empty unless the file system has no locks.
  [[nodiscard]] const std::string& warning() const { return warning_; }

 private:
  /// False if another job holds it, or has just removed it.
  bool try_lock(const std::string& path);
  [[nodiscard]] bool is_in_place() const;
  void release();

  std::string name_;
  int descriptor_ = -1;
  std::string warning_;
};

}  // namespace lgm
