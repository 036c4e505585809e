#pragma once

#include "store/run.hpp"

namespace lgm {

/// All that the training loop needs of a kind of model: which stages it has, and how to take a step in one. It lives on
/// the root. A step depends only on its arguments and on what the run file stores, which is what makes a resume exact.
class Schedule {
 public:
  virtual ~Schedule() = default;

  [[nodiscard]] virtual std::vector<Stage> make_plan() const = 0;
  /// `before` is where the stage before ended. For the first stage it holds the starting point alone.
  virtual State start(const Stage& stage, const State& before) = 0;
  virtual Progress step(const Stage& stage, State& state) = 0;
  virtual Risks test_risks(const State& state) = 0;
  /// Makes `state` the model that predictions use.
  virtual void publish(const State& state, StoredModel& model) = 0;
  /// The model's own groups of the run file.
  virtual Record describe(const Run& run) = 0;

  /// Whether an interrupted step leaves a state from which the next goes on. Otherwise the step is undone.
  [[nodiscard]] virtual bool can_pause() const { return false; }
  /// A warning about the accuracy of the final state, or nothing.
  [[nodiscard]] virtual std::string warning(const State& /*state*/) const { return ""; }
  /// The lower bound on the log evidence in the data's own units, for a run whose objective is one.
  [[nodiscard]] virtual double evidence(const State& state) const { return -state.objective(); }
  /// About how long `refit_q` takes.
  [[nodiscard]] virtual double seconds_to_refit() const { return 0; }
  /// Fits q on all the rows at the present theta, which gives a better model at a time limit. It asks `has_time` after
  /// each step.
  virtual State refit_q(const State& state, const std::function<bool()>& /*has_time*/) { return state; }
};

}  // namespace lgm
