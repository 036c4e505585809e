#pragma once

#include "train/passes.hpp"
#include "train/plan.hpp"
#include "train/train.hpp"

namespace lgm {

/// The one loop, for every model. It runs on the root, inside Passes::drive.
class Trainer {
 public:
  Trainer(Run& run, const Model& model, Passes& passes, const LegSettings& leg, Observer& observer);

  /// Iterates until the run ends or must stop, and leaves a checkpoint.
  void run();

 private:
  /// One accepted step of the present stage, which it starts if need be and leaves when it is done.
  void iterate();
  [[nodiscard]] State start_stage(const Stage& stage, const Point& point) const;
  void record(const Stage& stage);
  void check_limits(double iteration_seconds);
  [[nodiscard]] bool checkpoint_is_due() const;
  void checkpoint(const State& offered);

  /// The time to keep back for `polished`.
  [[nodiscard]] double seconds_to_polish() const;
  /// The state with q fitted on all rows, as far as the time limit allows. The run's own course is not changed.
  [[nodiscard]] State polished();

  Run& run_;
  const Model& model_;
  Passes& passes_;
  const LegSettings& leg_;
  Observer& observer_;
  Landscape landscape_;
  std::vector<Stage> plan_;
  double earlier_seconds_;
  std::optional<Stopwatch> since_checkpoint_;
};

}  // namespace lgm
