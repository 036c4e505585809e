#pragma once

#include "train/distributed_objective.hpp"

namespace lgm {

/// The objective of a GLM or a GP. It alone decides in which precision a pass may run.
class LatentObjective final : public DistributedObjective {
 public:
  LatentObjective(Cluster& cluster, const Shards& shards, Model& model, int threads, Observer& observer)
      : DistributedObjective(cluster, shards, model.spec().solver.seed, threads), model_(model), observer_(observer) {
    tile_context_ = model.latent().tile_context();
  }

  /// Model::restructure on this rank.
  void restructure(const Record& structure) {
    model_.restructure(structure);
    tile_context_ = model_.latent().tile_context();
  }

  Evaluation evaluate(const Query& query, const Point& point) override;
  bool bears_single(const Query& query, const Point& point) override;
  [[nodiscard]] ParameterBounds bounds(const Vector& theta, Objective objective) const override {
    return model_.bounds(theta, objective);
  }
  [[nodiscard]] Point transport(Point point, const Vector& theta) const override {
    return model_.transport(std::move(point), theta);
  }

  double theta_penalty(const Vector& theta, Vector& gradient) const override {
    return model_.theta_penalty(theta, gradient);
  }
  [[nodiscard]] std::vector<Vector> revivals(const Vector& theta) const override { return model_.revivals(theta); }

 private:
  Pass begin_pass(const Request& request) override;
  Evaluation evaluate_in(bool allows_single, const Query& query, const Point& point);

  Model& model_;
  Observer& observer_;
  bool has_noted_double_ = false;
};

}  // namespace lgm
