#pragma once

#include "train/distributed_objective.hpp"

namespace lgm {

/// The objective of a GLM or a GP. It alone decides in which precision a pass may run.
class LatentObjective final : public DistributedObjective {
 public:
  LatentObjective(Cluster& cluster, const Shards& shards, const Model& model, int threads, Observer& observer)
      : DistributedObjective(cluster, shards, model.spec().solver.seed, threads), model_(model), observer_(observer) {}

  Evaluation evaluate(const Query& query, const Point& point) override;
  void begin_iteration(const Stage& stage) override;
  [[nodiscard]] ParameterBounds bounds(const Vector& theta, Objective objective) const override {
    return model_.bounds(theta, objective);
  }
  [[nodiscard]] Point transport(const Point& point, const Vector& theta) const override {
    return model_.transport(point, theta);
  }

 private:
  Pass begin_pass(const Request& request) override;
  [[nodiscard]] Record derived(const Vector& theta) const override { return model_.derived(theta); }
  Evaluation evaluate_in(Precision precision, const Query& query, const Point& point);
  Evaluation evaluate_minibatch_step(const Query& query, const Point& point);

  const Model& model_;
  Observer& observer_;
  /// The precision of this iteration's minibatch steps, once the first step has chosen it.
  std::optional<Precision> of_minibatch_steps_;
  bool has_noted_double_ = false;
};

}  // namespace lgm
