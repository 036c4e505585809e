#pragma once

#include "train/distributed_objective.hpp"
#include "train/schedule.hpp"

namespace lgm {

/// A schedule whose stages are optimisers of one q that all the rows share.
class OptimizerSchedule : public Schedule {
 public:
  explicit OptimizerSchedule(DistributedObjective& objective) : objective_(objective) {}

  State start(const Stage& stage, const State& before) final;
  Progress step(const Stage& stage, State& state) final;
  Risks test_risks(const State& state) final;

 protected:
  DistributedObjective& objective_;
};

/// The schedule of a GLM or a GP.
class LatentSchedule final : public OptimizerSchedule {
 public:
  LatentSchedule(DistributedObjective& objective, const Model& model, Vector theta)
      : OptimizerSchedule(objective), model_(model), theta_(std::move(theta)) {}

  [[nodiscard]] std::vector<Stage> make_plan() const override;
  void publish(const State& state, StoredModel& model) override {
    model.point = state.point.in_form(model_.spec().objective.covariance);
  }
  Record describe(const Run& run) override;
  [[nodiscard]] std::string warning(const State& state) const override;
  [[nodiscard]] double evidence(const State& state) const override;
  [[nodiscard]] double validation_risk(const State& state) const override;
  [[nodiscard]] double seconds_to_refit() const override;
  State refit_q(const Stage& last, const State& state, const std::function<bool()>& has_time) override;

 private:
  const Model& model_;
  Vector theta_;  ///< The hyperparameters at the start of this leg.
};

}  // namespace lgm
