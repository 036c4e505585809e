#pragma once

#include "optimize/optimizer.hpp"
#include "optimize/quasi_newton.hpp"

namespace lgm {

struct ProfiledMemory {
  Vector gradient;  ///< In theta.
  Vector direction;
  CurvaturePairs pairs;
  Vector recent_objectives;
  std::optional<Vector> recent_risks;
  StallCount stall;

  static void fields(auto& self, auto visit) {
    visit("gradient", self.gradient);
    visit("direction", self.direction);
    visit("pairs", self.pairs);
    visit("recent", self.recent_objectives);
    visit("recent_risks", self.recent_risks);
    StallCount::fields(self.stall, visit);
  }
};

/// L-BFGS on a GP's theta alone, with q at its optimum for each theta by natural gradient. There the gradient at a
/// fixed q is the gradient of min_q F. With a gaussian likelihood this minimises Titsias's bound. Before it ends, it
/// tries again each part of the model that theta has switched off.
class Profiled final : public OptimizerWith<ProfiledMemory> {
 public:
  using Memory = ProfiledMemory;
  explicit Profiled(const Problem& problem) : problem_(problem) {}

  Iterate initialize(Point point, Memory& memory, ObjectiveFunction& function) const override;
  Progress advance(Iterate& iterate, Memory& memory, ObjectiveFunction& function) const override;

 private:
  Progress descend(Iterate& iterate, Memory& memory, ObjectiveFunction& function) const;
  /// Fits q at the point's theta, to within `tolerance` nats.
  [[nodiscard]] Iterate fit_q(Point point, ObjectiveFunction& function, double tolerance) const;
  void compute_direction(Iterate& iterate, Memory& memory, ObjectiveFunction& function,
                         const Vector& change = {}) const;
  [[nodiscard]] bool has_flattened(const Iterate& iterate, Memory& memory, ObjectiveFunction& function) const;

  Problem problem_;
};

}  // namespace lgm
