#pragma once

#include "model/latent.hpp"

namespace lgm {

/// What a model predicts for one row.
struct Forecast {
  // A softmax has none of these.
  Warp::Moments target{kNaN, kNaN};
  std::array<Warp::Moments, kMostFunctions> functions{};  ///< They are in the data's own units.
  std::function<Predictive()> distribution;               ///< Of z, the target as the likelihood sees it.

  Vector probabilities;  ///< Of each class, if the target has classes.
  double observed = kNaN;
  double lower = kNaN;  ///< z lies from here to `upper`. They are equal unless the row is censored.
  double upper = kNaN;
  double log_density = kNaN;

  [[nodiscard]] double likeliest() const {
    return static_cast<double>(std::max_element(probabilities.begin(), probabilities.end()) - probabilities.begin());
  }
};

/// One thread's workspace, which turns a block into the forecasts of its rows.
class Forecaster {
 public:
  using Visit = std::function<void(Index row, const Forecast&)>;

  Forecaster(const Observation& observation, const Schema& schema, const LatentEvaluator& evaluator)
      : observation_(observation), classes_(std::ssize(schema.target().levels)), panel_(evaluator.make_panel()) {}

  void each_row(const Rows& rows, const Visit& visit);

 private:
  void of_softmax(const Rows& rows, const Visit& visit);
  void of_one_function(const Rows& rows, Index first, const Visit& visit);
  void of_several_functions(const Rows& rows, Index first, const Visit& visit);
  void set_observed(const Rows& rows, Index row, const Responses& responses, double loss);

  const Observation& observation_;
  Index classes_;
  std::unique_ptr<Panel> panel_;
  Marginals marginals_;
  Forecast forecast_;
};

}  // namespace lgm
