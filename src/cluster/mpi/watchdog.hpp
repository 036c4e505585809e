#pragma once

#include <functional>
#include <memory>

#include "core/stop.hpp"

namespace lgm {

/// A thread that trades heartbeats with this rank's neighbours in a binary tree, whatever the main thread is doing. So
/// it tells a frozen rank or a cut link from a slow one. The beats also carry a Stop to every rank.
/// Making and destroying one are collective over all the ranks of the job.
class Watchdog {
 public:
  /// Called on the watchdog's thread with the silent rank and its host. Then every rank that can be reached exits.
  using Alarm = std::function<void(int rank, const std::string& host)>;

  /// Whether MPI allows the thread.
  static bool is_possible();
  Watchdog(Stop& stop, double timeout, Alarm alarm);
  ~Watchdog();
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;

 private:
  class Thread;
  std::unique_ptr<Thread> thread_;
};

}  // namespace lgm
