#pragma once

#include "optimize/optimizer.hpp"

namespace lgm {

/// L-BFGS on theta alone, with q at its optimum for each theta by natural gradient. There the gradient at a fixed q is
/// the gradient of min_q F. With a gaussian likelihood this minimises Titsias's bound.
class Profiled final : public Optimizer {
 public:
  /// With `until_flat` it also ends once ten steps gain under `tolerance` a row: inducing inputs improve for ever.
  Profiled(const Problem& problem, bool until_flat) : problem_(problem), until_flat_(until_flat) {}

  [[nodiscard]] State start(Point point, const Landscape& landscape) const override;
  Progress step(State& state, const Landscape& landscape) const override;

 private:
  [[nodiscard]] State solved(Point point, const Landscape& landscape, double tolerance) const;
  void aim(State& state, const Freedom& freedom, const Vector& change = {}) const;
  [[nodiscard]] bool has_flattened(State& state) const;

  Problem problem_;
  bool until_flat_;
};

}  // namespace lgm
