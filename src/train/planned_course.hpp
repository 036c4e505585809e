#pragma once

#include "train/course.hpp"
#include "train/passes.hpp"
#include "train/plan.hpp"

namespace lgm {

/// Optimisers of one q that all the rows share, each starting where the one before ended.
class PlannedCourse : public Course {
 public:
  PlannedCourse(std::vector<lgm::Stage> plan, Landscape landscape)
      : plan_(std::move(plan)), landscape_(std::move(landscape)) {}

  [[nodiscard]] std::vector<Stage> stages() const final;
  State start(Index stage, const State& before) final { return started(plan_[stage], before.point); }
  Progress step(Index stage, State& state) final {
    return plan_[stage].optimizer->step(state, landscape_of(plan_[stage]));
  }
  Risks test_risks(const State& state) final;

 protected:
  [[nodiscard]] State started(const lgm::Stage& stage, const Point& point) const;

  [[nodiscard]] Landscape landscape_of(const lgm::Stage& stage) const;

  std::vector<lgm::Stage> plan_;
  Landscape landscape_;
};

/// For a GLM or a GP: in the precision that the options allow, and with a triangular root of V, which halves its
/// message.
Evaluator latent_evaluator(const Options& options, Passes& passes);

/// A GLM's or a GP's.
class LatentCourse final : public PlannedCourse {
 public:
  LatentCourse(const Model& model, const Vector& theta, Passes& passes);

  void offer(Fitted& fitted, const State& offered) override {
    fitted.point = offered.point.in_family(plan_.back().family);
  }
  Record describe(const Run& run) override { return describe_latent_model(run.fitted, model_); }
  [[nodiscard]] std::string warning(const State& state) const override;
  [[nodiscard]] double evidence(const State& state) const override;
  [[nodiscard]] double seconds_to_polish(Index stage) const override;
  /// With q fitted on all rows.
  State polished(const State& state, const std::function<bool()>& has_time) override;

 private:
  const Model& model_;
  const Passes& passes_;
};

}  // namespace lgm
