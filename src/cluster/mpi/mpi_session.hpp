#pragma once

#include <string>
#include "cluster/transport.hpp"

namespace lgm {

/// MPI for the life of this object. A program started without a launcher becomes a job of one rank.
class MpiSession {
 public:
  /// `for_watchdog`: whether to ask MPI to allow a second thread.
  explicit MpiSession(bool for_watchdog = false);
  ~MpiSession();
  MpiSession(const MpiSession&) = delete;
  MpiSession& operator=(const MpiSession&) = delete;

  /// Collective. All the ranks of the job. A session must outlast the result.
  static std::unique_ptr<Transport> world();

  /// Reports a launcher from another MPI implementation, whose processes would each run as a separate job of one rank.
  struct ForeignLauncher {
    std::string message;    ///< Empty if the launcher is the right one.
    bool is_first = false;  ///< Whether this is the launcher's first process.
  };
  [[nodiscard]] const ForeignLauncher& foreign_launcher() const { return foreign_launcher_; }

 private:
  ForeignLauncher foreign_launcher_;
};

}  // namespace lgm
