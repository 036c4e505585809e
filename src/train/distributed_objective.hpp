#pragma once

#include "model/pass.hpp"
#include "train/coordinator.hpp"
#include "train/leg.hpp"

namespace lgm {

/// This rank's part of each set of rows.
struct Shards {
  Shard training;
  std::optional<Shard> test;
  std::optional<Shard> for_prior;  ///< The rows on which --certifiable learns the hyperparameters.
};

/// The objective of one q that all the rows share. The root calls `evaluate`, and every rank sums its own blocks.
class DistributedObjective : public ObjectiveFunction, public Coordinator {
 public:
  DistributedObjective(Cluster& cluster, const Shards& shards, std::uint64_t seed, int threads)
      : Coordinator(cluster, shards.training.blocks.rows), shards_(shards), seed_(seed), threads_(threads) {}

  Evaluation evaluate(const Query& query, const Point& point) override { return evaluate_on_ranks({query, point}); }
  /// The schedule calls this before it starts a stage, and before each step.
  virtual void begin_iteration(const Stage& stage) { of_prior_rows_ = stage.on_prior_rows; }

  [[nodiscard]] const Shards& shards() const { return shards_; }
  /// The rows on which the present stage trains.
  [[nodiscard]] Index stage_rows() const { return training_shard(of_prior_rows_).blocks.rows; }
  /// The estimated time of one pass over all the training rows, from the latest pass with gradients.
  [[nodiscard]] double seconds_per_pass() const { return seconds_per_pass_; }

 protected:
  Evaluation evaluate_on_ranks(Request request);
  /// Returns the model's sums for this request. Every rank calls it at the start of a pass.
  virtual Pass begin_pass(const Request& request) = 0;

 private:
  void serve(std::string_view bytes) final;
  Evaluation sum_blocks(const Request& request, Pass pass);
  [[nodiscard]] const Shard& training_shard(bool of_prior_rows) const {
    return of_prior_rows ? shards_.for_prior.value() : shards_.training;
  }

  const Shards& shards_;
  std::uint64_t seed_;
  int threads_;
  bool of_prior_rows_ = false;
  double seconds_per_pass_ = 0;
};

}  // namespace lgm
