#pragma once

#include "train/latent_objective.hpp"
#include "train/schedules/gp_growth.hpp"
#include "train/schedules/gp_search.hpp"
#include "train/schedules/optimizer_schedule.hpp"

namespace lgm {

/// The schedule of --model gp, which searches for its start, and chooses how many inducing inputs it has.
class GpSchedule final : public LatentSchedule {
 public:
  GpSchedule(LatentObjective& objective, const Model& model, const StoredModel& stored, Columns sample,
             const Stop& stop, int threads);

  [[nodiscard]] std::vector<Stage> make_plan() const override;
  Growth grow(const Stage& ended, State& state) override;
  State start(const Stage& stage, const State& before) override;
  void publish(const State& state, StoredModel& model) override;
  Record describe(const Run& run) override;

 private:
  [[nodiscard]] std::unique_ptr<Optimizer> optimizer_for(const Stage& stage) const override;
  [[nodiscard]] std::unique_ptr<GpSearch> search_from(const Vector& theta, const Stage& stage) const;
  /// The starting point, or one in another basin if the stage's own objective prefers that.
  Point better_start(const Stage& stage, const Point& point);

  /// The structure and the point with more inducing inputs, and the same posterior.
  [[nodiscard]] Setup enlarged(const Point& point, const WantedSize& wanted) const;
  /// Every rank calls it.
  void restructure(Record structure);

  LatentObjective& latent_objective_;
  int threads_;
  std::optional<GpShape> shape_{std::in_place, model_.spec(), model_.schema(), structure_};
};

}  // namespace lgm
