#pragma once

#include <optional>
#include <utility>

#include "model/model.hpp"
#include "optimize/optimizer.hpp"

namespace lgm {

/// The root drives and the other ranks serve: each evaluation is a broadcast of the request, local sums and one
/// allreduce. So everything above this class is ordinary sequential code.
class Passes {
 public:
  Passes(Cluster& cluster, const Model& model, const Shard& training, const std::optional<Shard>& test, int threads,
         std::function<bool()> wants_stop);

  /// Collective. Runs `work` on the root while the other ranks serve its evaluations. If it throws, all ranks do.
  void drive(const std::function<void()>& work);

  // For the root, inside `drive`.
  [[nodiscard]] Landscape landscape();
  [[nodiscard]] const Blocks& blocks() const { return training_.blocks; }
  /// Training rows evaluated since the last call.
  Index take_rows_evaluated() { return std::exchange(rows_evaluated_, 0); }
  /// An estimate of one pass over all the training rows, from the latest one with gradients.
  [[nodiscard]] double seconds_per_pass() const { return seconds_per_pass_; }
  /// Whether any rank has asked to stop.
  [[nodiscard]] bool stop_wanted() const { return stop_wanted_; }

 private:
  Evaluation take_part(const Request& request);

  Cluster& cluster_;
  const Model& model_;
  const Shard& training_;
  const std::optional<Shard>& test_;
  int threads_;
  std::function<bool()> wants_stop_;
  Index rows_evaluated_ = 0;
  double seconds_per_pass_ = 0;
  bool stop_wanted_ = false;
};

}  // namespace lgm
