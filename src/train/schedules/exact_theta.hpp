#pragma once

#include "optimize/optimizer.hpp"
#include "train/schedules/gp_search.hpp"

namespace lgm {

struct ExactThetaMemory {
  CurvaturePairs pairs;

  static void fields(auto& self, auto visit) { visit("pairs", self.pairs); }
};

/// Learns the theta of an exact GP from its closed form, which takes a tenth of the work of a pass and a step of q. It
/// fits q once an iteration, so that a stopped run is usable.
class ExactTheta final : public OptimizerWith<ExactThetaMemory> {
 public:
  using Memory = ExactThetaMemory;
  using SearchFrom = std::function<std::unique_ptr<GpSearch>(const Vector& theta)>;
  ExactTheta(const Problem& problem, SearchFrom search_from)
      : problem_(problem), search_from_(std::move(search_from)) {}

  Iterate initialize(Point point, Memory& memory, ObjectiveFunction& function) const override;
  Progress advance(Iterate& iterate, Memory& memory, ObjectiveFunction& function) const override;

 private:
  Problem problem_;
  SearchFrom search_from_;
};

}  // namespace lgm
