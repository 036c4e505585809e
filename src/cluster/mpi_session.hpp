#pragma once

#include <string>

namespace lgm {

/// MPI for the life of this object. A program started without a launcher becomes a job of one rank.
class MpiSession {
 public:
  /// `for_watchdog`: whether to ask MPI to allow a second thread.
  explicit MpiSession(bool for_watchdog = false);
  ~MpiSession();
  MpiSession(const MpiSession&) = delete;
  MpiSession& operator=(const MpiSession&) = delete;

  /// The launcher of another MPI starts several processes, each of which then takes itself for a whole job.
  struct ForeignLauncher {
    std::string message;    ///< Empty if the launcher is the right one.
    bool is_first = false;  ///< Among the launcher's processes.
  };
  [[nodiscard]] const ForeignLauncher& foreign_launcher() const { return foreign_launcher_; }

 private:
  ForeignLauncher foreign_launcher_;
};

}  // namespace lgm
