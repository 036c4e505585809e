#pragma once

#include "train/schedules/gp_search.hpp"
#include "train/schedules/optimizer_schedule.hpp"

namespace lgm {

/// The schedule of --model gp, which searches for its start.
class GpSchedule final : public LatentSchedule {
 public:
  using LatentSchedule::LatentSchedule;

  State start(const Stage& stage, const State& before) override;
  void publish(const State& state, StoredModel& model) override;
  Record describe(const Run& run) override;

 private:
  [[nodiscard]] std::unique_ptr<Optimizer> optimizer_for(const Stage& stage) const override;
  [[nodiscard]] std::unique_ptr<GpSearch> search_from(const Vector& theta, const Stage& stage) const;
  /// The starting point, or one in another basin if the stage's own objective prefers that.
  Point better_start(const Stage& stage, const Point& point);

  GpShape shape_{model_.spec(), model_.schema(), structure_};
};

}  // namespace lgm
