#pragma once

#include <utility>

#include "cluster/cluster.hpp"
#include "core/tile_job.hpp"

namespace lgm {

/// The root drives and the other ranks serve: each pass is a broadcast of a request, local work and an allreduce.
/// So everything above this class is ordinary sequential code.
class Coordinator : private TileCrew {
 public:
  Coordinator(Cluster& cluster, Index rows_in_pass) : cluster_(cluster), rows_in_pass_(rows_in_pass) {}

  /// Collective. Runs `work` on the root while the other ranks serve its requests.
  void drive(const std::function<void()>& work);

  /// Returns how many training rows have been evaluated since the last call.
  Index take_rows() { return std::exchange(rows_evaluated_, 0); }
  [[nodiscard]] double rows_in_pass() const { return static_cast<double>(rows_in_pass_); }
  /// Collects every rank's time per activity. Only the root calls it, inside `drive`.
  std::vector<Times> times_of_ranks();
  /// Whether any rank has asked to stop.
  [[nodiscard]] bool stop_wanted() const { return stop_wanted_; }

  /// A task is work other than a pass that all the ranks do together. The root announces it and then does its own part,
  /// and each other rank passes the request to `serve_task`.
  void announce_task(const std::function<std::string()>& pack);
  std::function<void(std::string_view request)> serve_task;
  void count(Index rows_evaluated, bool stop_wanted);

 protected:
  /// Called on the root. Broadcasts the request that `pack` makes, and each other rank passes it to `serve`.
  void announce(const std::function<std::string()>& pack);
  virtual void serve(std::string_view request) = 0;

  Cluster& cluster_;
  /// If it is set, the other ranks take tiles of the root's matrix algebra. The root must then do none in a task.
  std::any tile_context_;

 private:
  void share(const TileJob& job, const PlaceTile& place) final;
  std::vector<Times> share_times();

  Index rows_evaluated_ = 0;
  Index rows_in_pass_;
  bool stop_wanted_ = false;
};

}  // namespace lgm
