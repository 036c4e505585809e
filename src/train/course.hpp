#pragma once

#include "store/run.hpp"

namespace lgm {

/// All that the loop needs of a kind of model. It lives on the root, and a step depends only on its arguments and on
/// what the run file stores, which is what makes a resume exact.
class Course {
 public:
  struct Stage {
    std::string name;
    bool learns_theta = false;
  };
  virtual ~Course() = default;

  [[nodiscard]] virtual std::vector<Stage> stages() const = 0;
  /// `before` is where the stage before ended. For the first, it holds the starting point alone.
  virtual State start(Index stage, const State& before) = 0;
  virtual Progress step(Index stage, State& state) = 0;
  virtual Risks test_risks(const State& state) = 0;
  /// Makes `offered` the run's model.
  virtual void offer(Fitted& fitted, const State& offered) = 0;
  /// For write_run.
  virtual Record describe(const Run& run) = 0;

  /// Whether an interrupted step leaves a state from which the next goes on. Otherwise the step is undone.
  [[nodiscard]] virtual bool can_pause() const { return false; }
  /// About the accuracy of the final state.
  [[nodiscard]] virtual std::string warning(const State& /*state*/) const { return ""; }
  /// The lower bound on the log evidence in the data's own units, for a run whose objective is one.
  [[nodiscard]] virtual double evidence(const State& state) const { return -state.objective(); }
  /// The time that `polished` needs during this stage; 0 if it would not help.
  [[nodiscard]] virtual double seconds_to_polish(Index /*stage*/) const { return 0; }
  /// A better model to offer at a stop. It asks `has_time` after each step.
  virtual State polished(const State& state, const std::function<bool()>& /*has_time*/) { return state; }
};

}  // namespace lgm
