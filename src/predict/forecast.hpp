#pragma once

#include "model/latent.hpp"

namespace lgm {

/// What a model predicts for one row.
struct Forecast {
  // A softmax has none of these.
  Warp::Moments target{kNaN, kNaN};
  std::array<Warp::Moments, kMostFunctions> functions{};  ///< In the data's own units.
  std::function<Predictive()> distribution;               ///< Of z, the target as the likelihood sees it.

  double spread = kNaN;  ///< The sd of z, if there is one latent function.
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

  /// For `each_row_at` alone.
  Forecaster(const Observation& observation, const Schema& schema)
      : observation_(observation), classes_(std::ssize(schema.target().levels)) {}

  void each_row(const Rows& rows, const Visit& visit);
  /// The same if the latent functions are known to have the values `f`, with a column for each and no offset.
  void each_row_at(const Rows& rows, const Matrix& f, const Visit& visit);
  /// Those of the latest rows.
  [[nodiscard]] const Marginals& marginals() const { return marginals_; }

 private:
  void of_marginals(const Rows& rows, const Visit& visit);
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

/// Latent functions without any variance.
Marginals known_marginals(const Observation& observation, const Matrix& f);

/// What starts the names of each latent function's columns, such as "scale:". It is empty for f itself.
Strings function_prefixes(const Observation& observation, const Schema& schema, Index functions);

}  // namespace lgm
