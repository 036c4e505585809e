#pragma once

#include <utility>

#include "optimize/stopping_rule.hpp"

namespace lgm {

/// Everything that a resume needs in order to continue a stage.
struct State : Iterate {
  Record memory;  ///< The optimiser's own struct, as the run file stores it.

  static void fields(auto& self, auto visit) {
    visit("point", self.point);
    visit("at", self.at);
    visit("regularizer", self.regularizer);
    visit("remaining", self.remaining);
    visit("validation_loss", self.validation_loss);
    visit("eta", self.eta);
    visit("memory", self.memory);
  }
};

/// An optimiser object never changes. A step depends on the State alone, which is what makes a resume exact.
class Optimizer {
 public:
  virtual ~Optimizer() = default;
  /// The loss of the result is infinite if the point cannot be evaluated.
  [[nodiscard]] virtual State start(Point point, ObjectiveFunction& function) const = 0;
  /// Takes one accepted step, or none if there is nothing to gain.
  virtual Progress step(State& state, ObjectiveFunction& function) const = 0;
};

/// An optimiser whose variables are the struct `Memory`. Every step loads and saves it just as a resume does, so a
/// member that is missing from its list of fields fails every test, and not only a rare resume.
template <class Memory>
class OptimizerWith : public Optimizer {
 public:
  virtual Iterate initialize(Point point, Memory& memory, ObjectiveFunction& function) const = 0;
  virtual Progress advance(Iterate& iterate, Memory& memory, ObjectiveFunction& function) const = 0;

  [[nodiscard]] State start(Point point, ObjectiveFunction& function) const final {
    Memory memory;
    return {initialize(std::move(point), memory, function), to_record(memory)};
  }
  Progress step(State& state, ObjectiveFunction& function) const final {
    auto memory = from_record<Memory>(std::exchange(state.memory, {}));
    const Progress progress = advance(state, memory, function);
    state.memory = to_record(memory);
    return progress;
  }
};

}  // namespace lgm
