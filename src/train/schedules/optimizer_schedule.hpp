#pragma once

#include "model/model.hpp"
#include "train/distributed_objective.hpp"
#include "train/schedule.hpp"

namespace lgm {

/// A schedule whose stages are optimisers of one q that all the rows share.
class OptimizerSchedule : public Schedule {
 public:
  explicit OptimizerSchedule(DistributedObjective& objective) : objective_(objective) {}

  State start(const Stage& stage, const State& before) override;
  Progress step(const Stage& stage, State& state) override;
  Risks test_risks(const State& state) final;

 protected:
  [[nodiscard]] virtual std::unique_ptr<Optimizer> optimizer_for(const Stage& stage) const;
  /// What evaluates this state's q.
  virtual ObjectiveFunction& function_at(const State& /*state*/) { return objective_; }

  DistributedObjective& objective_;
};

/// What the schedules of a GLM and of a GP have in common.
class LatentSchedule : public OptimizerSchedule {
 public:
  /// The root's `sample` has some of the rows on which any kernel is learned, or all of them if they are few.
  LatentSchedule(DistributedObjective& objective, const Model& model, const StoredModel& stored, Columns sample,
                 const Stop& stop)
      : OptimizerSchedule(objective),
        model_(model),
        structure_(stored.structure),
        theta_(stored.point.theta),
        sample_(std::move(sample)),
        stop_(stop) {}

  [[nodiscard]] std::vector<Stage> make_plan() const override;
  Strings warnings(const State& state) override;
  Record assess(const State& state) override;
  [[nodiscard]] double evidence(const State& state) const override;
  [[nodiscard]] double validation_risk(const State& state) const override;
  [[nodiscard]] double seconds_to_refit() const override;
  State refit_q(const Stage& last, const State& state, const std::function<bool()>& has_time) override;

 protected:
  const Model& model_;
  Record structure_;
  Vector theta_;  ///< The hyperparameters at the start of this leg.
  Columns sample_;
  const Stop& stop_;
};

}  // namespace lgm
