#pragma once

#include "train/distributed_objective.hpp"
#include "train/gp_search.hpp"
#include "train/schedule.hpp"

namespace lgm {

/// A schedule whose stages are optimisers of one q that all the rows share.
class OptimizerSchedule : public Schedule {
 public:
  explicit OptimizerSchedule(DistributedObjective& objective) : objective_(objective) {}

  State start(const Stage& stage, const State& before) override;
  Progress step(const Stage& stage, State& state) final;
  Risks test_risks(const State& state) final;

 protected:
  [[nodiscard]] virtual std::unique_ptr<Optimizer> optimizer_for(const Stage& stage) const;

  DistributedObjective& objective_;
};

/// The schedule of a GLM or a GP.
class LatentSchedule final : public OptimizerSchedule {
 public:
  /// For a GP, the root's `sample` has some of the rows on which theta is learned, or all of them if they are few.
  LatentSchedule(DistributedObjective& objective, const Model& model, const StoredModel& stored, Columns sample,
                 const Stop& stop)
      : OptimizerSchedule(objective),
        model_(model),
        structure_(stored.structure),
        theta_(stored.point.theta),
        sample_(std::move(sample)),
        stop_(stop) {}

  State start(const Stage& stage, const State& before) override;
  [[nodiscard]] std::vector<Stage> make_plan() const override;
  void publish(const State& state, StoredModel& model) override;
  Record describe(const Run& run) override;
  Strings warnings(const State& state) override;
  Record assess(const State& state) override;
  [[nodiscard]] double evidence(const State& state) const override;
  [[nodiscard]] double validation_risk(const State& state) const override;
  [[nodiscard]] double seconds_to_refit() const override;
  State refit_q(const Stage& last, const State& state, const std::function<bool()>& has_time) override;

 private:
  [[nodiscard]] std::unique_ptr<Optimizer> optimizer_for(const Stage& stage) const override;
  [[nodiscard]] std::unique_ptr<GpSearch> search_from(const Vector& theta, const Stage& stage) const;
  /// A GP's starting point, or one in another basin if the stage's own objective prefers that.
  Point better_start(const Stage& stage, const Point& point);

  const Model& model_;
  Record structure_;
  Vector theta_;  ///< The hyperparameters at the start of this leg.
  Columns sample_;
  const Stop& stop_;
};

}  // namespace lgm
