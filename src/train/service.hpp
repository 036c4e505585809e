#pragma once

#include <utility>

#include "cluster/cluster.hpp"

namespace lgm {

/// The root drives and the other ranks serve: each pass is a broadcast of a request, local work and an allreduce.
/// So everything above this class is ordinary sequential code.
class Service {
 public:
  explicit Service(Cluster& cluster) : cluster_(cluster) {}
  virtual ~Service() = default;

  /// Collective. Runs `work` on the root while the other ranks serve its requests. If it throws, all ranks do.
  void drive(const std::function<void()>& work);

  /// The work on the training data since the last call, in passes over all of it.
  double take_passes() {
    return static_cast<double>(std::exchange(rows_evaluated_, 0)) / static_cast<double>(rows_in_pass_);
  }
  /// Whether any rank has asked to stop.
  [[nodiscard]] bool stop_wanted() const { return stop_wanted_; }

 protected:
  /// On the root: has the others `serve` the request that `pack` makes, which must not be empty.
  void announce(const std::function<std::string()>& pack);
  virtual void serve(std::string_view request) = 0;
  void count(Index rows_evaluated, Index of_rows, bool stop_wanted);

  Cluster& cluster_;

 private:
  Index rows_evaluated_ = 0;
  Index rows_in_pass_ = 1;
  bool stop_wanted_ = false;
};

}  // namespace lgm
