#pragma once

#include "loss/likelihood.hpp"

namespace lgm {

/// The distribution of one row's response when f ~ N(mean, variance).
struct Predictive {
  const LikelihoodKind& kind;
  const Likelihood& likelihood;
  double mean;
  double variance;
  double trials;
  /// If the likelihood's parameters vary, the distribution is a mixture of these instead.
  struct Component {
    std::shared_ptr<const Likelihood> likelihood;
    double mean;
    double variance;
    double weight;
  };
  std::vector<Component> mixture = {};

  /// P(Y <= y).
  [[nodiscard]] double cdf(double y) const;
  /// P(Y < y).
  [[nodiscard]] double cdf_below(double y) const;
  /// Whether the target y has a probability of its own.
  [[nodiscard]] bool has_step_at(double y) const;
  /// The least y with cdf(y) >= p, for 0 < p < 1.
  [[nodiscard]] double quantile(double p) const;
  /// Whether y lies between the quantiles at `tail` and 1 - tail, ends included.
  [[nodiscard]] bool covers(double y, double tail) const;

 private:
  [[nodiscard]] double lower_tail(double y, bool includes_y) const;
};

}  // namespace lgm
