#pragma once

#include "model/model.hpp"

namespace lgm {

/// Data from one draw of a model's prior. The features x1, x2, ... are independent standard normals. A row depends
/// only on the seed and its number, so files of different rows share one truth.
class Simulation {
 public:
  /// The options give the model, the seed and the true hyperparameters.
  Simulation(const Spec& spec, Index features);

  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] const Point& truth() const { return truth_; }
  /// The features, y, and the latent function f.
  [[nodiscard]] Strings names() const;
  [[nodiscard]] Matrix rows(Index first, Index count) const;

 private:
  Simulation(const Spec& spec, const Schema& schema);
  Simulation(const Spec& spec, const Schema& schema, Setup setup);

  Model model_;
  Point truth_;
  std::unique_ptr<LatentEvaluator> evaluator_;
};

}  // namespace lgm
