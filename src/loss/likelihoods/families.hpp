// What the likelihoods with the same link have in common.
#pragma once

#include <cmath>

#include "loss/likelihood.hpp"
#include "loss/quadrature.hpp"
#include "loss/special.hpp"

namespace lgm {

/// The moments of y, from a function that sets `value` to E[y | f] and `slope` to E[y^2 | f].
inline void averaged_moments(const std::function<void(const Lanes&, Terms&)>& given_f, const Integrand& integrand,
                             const Lanes& mean, const Lanes& variance, Lanes& y_mean, Lanes& y_variance) {
  Terms found;
  gaussian_average(
      [&](const Lanes& f, Terms& at) {
        at.curvature.fill(0);
        given_f(f, at);
      },
      integrand, mean, variance, found);
  y_mean = found.value;
  for (Index i = 0; i < kLanes; ++i) y_variance[i] = std::max(found.slope[i] - square(y_mean[i]), 0.0);
}

/// Prepares a density on (0, upper) for targets that may also be at its ends. It sees `stand_in` in their place.
inline void prepare_with_stand_in(const Likelihood& density, Responses& responses, double upper, double stand_in) {
  const Lanes y = responses.y;
  each_lane([&, upper, stand_in](Index i) { responses.y[i] = y[i] == 0 || y[i] == upper ? stand_in : y[i]; });
  density.prepare(responses);
  responses.y = y;
}

/// y successes in n trials, each with the probability P(f).
class BinaryLikelihood : public Likelihood {
 public:
  void prepare(Responses& responses) const final {
    responses.constant.fill(0);
    for (Index i = 0; responses.binomial && i < kLanes; ++i) {
      const double fewer = std::min(responses.y[i], responses.trials[i] - responses.y[i]);
      responses.constant[i] = log_gamma(fewer + 1) - log_gamma_ratio(responses.trials[i] - fewer + 1, fewer);
    }
  }

  /// With many trials, p(0 | f) falls like exp(-n e^f), as it does for a Poisson count of 0, and needs as fine a step.
  [[nodiscard]] double node_spacing(const Responses& responses) const final {
    return responses.binomial ? 0.3 : single_step();
  }
  [[nodiscard]] double peak_spacing(const Responses& responses) const final {
    return node_spacing(responses) / std::sqrt(1 + (responses.trials.largest() - 1) / 8);
  }

  /// E P and E P^2 are the probabilities of one success in one trial, and of two in two.
  void moments(const Responses& responses, const Lanes& mean, const Lanes& variance, Lanes& y_mean,
               Lanes& y_variance) const final {
    const Lanes& trials = responses.trials;
    const Lanes once = all_succeed(1, mean, variance);
    const Lanes twice = trials.largest() > 1 ? all_succeed(2, mean, variance) : Lanes{};
    each_lane([&](Index i) {
      y_mean[i] = trials[i] * once[i];
      y_variance[i] = y_mean[i] * (1 - once[i]) + trials[i] * (trials[i] - 1) * (twice[i] - square(once[i]));
    });
  }

  [[nodiscard]] double cdf(double y, double f, double trials) const final {
    return y >= trials ? 1 : beta_lower(trials - y, y + 1, chance_of_failure(f));
  }

 private:
  [[nodiscard]] virtual double single_step() const = 0;
  /// 1 - P(f).
  [[nodiscard]] virtual double chance_of_failure(double f) const = 0;

  [[nodiscard]] Lanes all_succeed(double trials, const Lanes& mean, const Lanes& variance) const {
    Responses responses{};
    responses.y.fill(trials);
    responses.trials.fill(trials);
    responses.binomial = trials > 1;
    Terms loss;
    bayes(responses, mean, variance, loss);
    each_lane([&](Index i) { loss.value[i] = -loss.value[i]; });
    simd::exp(loss.value);
    return loss.value;
  }
};

/// E[y | f] = e^f and Var[y | f] = linear e^f + quadratic e^2f, where quadratic is 0 or 1 / dispersion.
class LogLinkLikelihood : public Likelihood {
 public:
  void moments(const Responses& responses, const Lanes& mean, const Lanes& variance, Lanes& y_mean,
               Lanes& y_variance) const final {
    for (Index i = 0; i < kLanes; ++i) {
      y_mean[i] = std::exp(mean[i] + variance[i] / 2);
      const double relative =
          std::expm1(variance[i]) + (quadratic_ > 0 ? std::exp(variance[i]) / responses.scale[i] : 0);
      y_variance[i] = linear_ * y_mean[i] + relative * square(y_mean[i]);
    }
  }

  [[nodiscard]] double link(double mean) const final { return std::log(mean); }
  [[nodiscard]] double node_spacing(const Responses& /*responses*/) const final { return kStep; }
  /// The peak's curvature is at most y^2 / Var[y | f = log y].
  [[nodiscard]] double peak_spacing(const Responses& responses) const final {
    const double y = responses.y.largest();
    return kStep / std::sqrt(1 + (y > 0 ? y / (linear_ + quadratic_ * y) : 0) / 4);
  }

 protected:
  LogLinkLikelihood(double linear, double quadratic) : linear_(linear), quadratic_(quadratic) {}

 private:
  static constexpr double kStep = 0.35;
  double linear_;
  double quadratic_;
};

}  // namespace lgm
