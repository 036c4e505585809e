#pragma once

#include "store/run.hpp"

namespace lgm {

/// The outcome of Schedule::grow.
struct Growth {
  std::optional<Stage> stage;  ///< The stage that trains the larger model, if there is one.
  std::string warning;
};

/// All that the training loop needs of a kind of model: which stages it has, and how to take a step in one. Only the
/// root uses it. A step depends only on its arguments and on what the run file stores, which is what makes a resume
/// exact.
class Schedule {
 public:
  virtual ~Schedule() = default;

  [[nodiscard]] virtual std::vector<Stage> make_plan() const = 0;
  /// Returns the first state of a stage. `before` is the previous stage's last state, or only the starting point.
  virtual State start(const Stage& stage, const State& before) = 0;
  virtual Progress step(const Stage& stage, State& state) = 0;
  virtual Risks test_risks(const State& state) = 0;
  /// Copies the parameters in `state` into `model`, which the run file stores and predictions use.
  /// It may leave some on the ranks, as Slabs, which serve until the next step.
  virtual void publish(const State& state, StoredModel& model) = 0;
  /// The model's own groups of the run file.
  virtual Record describe(const Run& run) = 0;

  /// Called last. It fetches any Slabs that `publish` has left in the model if that `is_used`, and otherwise drops
  /// them.
  virtual void release(StoredModel& /*model*/, bool /*is_used*/) {}
  /// Called after a stage that `may_grow` has ended in `state`. It may enlarge the model, and `state` with it.
  virtual Growth grow(const Stage& /*ended*/, State& /*state*/) { return {}; }
  /// Whether an interrupted step can be continued later. If not, the trainer undoes it.
  [[nodiscard]] virtual bool can_pause() const { return false; }
  /// Called once the last stage has ended in this state, before the two below.
  virtual void conclude(const State& /*state*/) {}
  /// What limits the final state, with one line for each warning.
  virtual Strings warnings(const State& /*state*/) { return {}; }
  /// How well the final state predicts, as Run::fit.
  virtual Record assess(const State& /*state*/) { return {}; }
  /// The lower bound on the log evidence in the data's own units, for a run that maximises such a bound.
  [[nodiscard]] virtual double evidence(const State& state) const { return -state.objective(); }
  /// Iterate::validation_loss in the data's own units.
  [[nodiscard]] virtual double validation_risk(const State& state) const { return state.validation_loss; }
  /// As Iteration::loss_per_token.
  [[nodiscard]] virtual double loss_per_token(const State& /*state*/) const { return kNaN; }
  /// About how long `refit_q` takes.
  [[nodiscard]] virtual double seconds_to_refit() const { return 0; }
  /// Fits q on all the rows at the present theta, which gives a better model at a time limit. It asks `has_time` after
  /// each step.
  virtual State refit_q(const Stage& /*last*/, const State& state, const std::function<bool()>& /*has_time*/) {
    return state;
  }
};

}  // namespace lgm
