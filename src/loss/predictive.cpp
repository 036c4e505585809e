#include "loss/predictive.hpp"

#include <cmath>

#include "loss/special.hpp"

namespace lgm {
namespace {

/// The least whole number in [0, most] that passes an increasing test, galloping out from a guess.
template <class Test>
double first_whole_number(Test passes, double guess, double most) {
  double fails = -1;
  double holds = most;
  double step = std::max(1.0, std::floor(std::sqrt(guess)));
  for (double probe = std::min(guess, most - 1); fails < probe && probe < holds; step *= 2) {
    (passes(probe) ? holds : fails) = probe;
    probe += holds == probe ? -step : step;
    if (probe <= fails || probe >= holds) probe = std::floor((fails + holds) / 2);
  }
  return holds;
}

}  // namespace

double Predictive::cdf(double y) const { return lower_tail(y, true); }

double Predictive::cdf_below(double y) const {
  if (kind.is_discrete()) return cdf(y - 1);
  return kind.has_atoms() && y <= 0 ? 0 : lower_tail(y, false);
}

double Predictive::lower_tail(double y, bool includes_y) const {
  if (!mixture.empty()) {
    double sum = 0;
    for (const Component& each : mixture)
      sum +=
          each.weight * Predictive{kind, *each.likelihood, each.mean, each.variance, trials}.lower_tail(y, includes_y);
    return sum;
  }
  if (const auto noise = likelihood.gaussian_noise()) return normal_cdf((y - mean) / std::sqrt(variance + *noise));
  if (kind.support != Support::real && y < 0) return 0;
  if ((kind.support == Support::binary || kind.support == Support::share) && y >= trials) return 1;
  if (kind.support == Support::closed_share && (includes_y ? y >= 1 : y > 1)) return 1;
  const auto given = [&](double f) { return includes_y ? likelihood.cdf(y, f, trials) : likelihood.cdf_below(y, f); };
  if (variance == 0) return given(mean);
  constexpr double kReach = 7.5;
  const double sd = std::sqrt(variance);
  const auto integrand = [&](double z) { return given(mean + sd * z) * std::exp(-(z * z + kLogTwoPi) / 2); };
  // P(Y <= y | f) falls from 1 to 0 around this f, perhaps abruptly, so the integral is split there.
  const double edge = likelihood.link(kind.is_discrete() ? (y + 0.5) / trials : y);
  const double split = std::clamp((edge - mean) / sd, -kReach, kReach);
  return integrate(integrand, -kReach, split) + integrate(integrand, split, kReach);
}

double Predictive::quantile(double p) const {
  if (const auto noise = likelihood.gaussian_noise(); noise && mixture.empty())
    return mean + normal_quantile(p) * std::sqrt(variance + *noise);
  const double f = mean + normal_quantile(p) * std::sqrt(variance);
  const auto reaches = [&](double y) { return cdf(y) >= p; };
  switch (kind.support) {
    case Support::real: return find_crossing([&](double y) { return cdf(y) - p; }, f, 0.5);
    case Support::closed_share:
    case Support::share: {
      if (kind.has_atoms() && reaches(0)) return 0;
      if (kind.has_atoms() && cdf_below(1) <= p) return 1;
      const auto share = [](double x) { return 1 / (1 + std::exp(-x)); };
      return share(find_crossing([&](double x) { return cdf(share(x)) - p; }, f, 0.5));
    }
    case Support::classes: return first_whole_number(reaches, 0, 0x1p53);
    case Support::amount:
    case Support::positive:
      if (kind.support == Support::amount && reaches(0)) return 0;
      return std::exp(find_crossing([&](double x) { return cdf(std::exp(x)) - p; }, f, 0.5));
    case Support::binary: return first_whole_number(reaches, std::floor(trials / (1 + std::exp(-f))), trials);
    default: return first_whole_number(reaches, std::floor(std::exp(f)), 0x1p53);
  }
}

bool Predictive::has_step_at(double y) const {
  return kind.is_discrete() || (kind.has_atoms() && y == 0) || (kind.support == Support::closed_share && y == 1);
}

bool Predictive::covers(double y, double tail) const {
  const double at_most = cdf(y);
  if (at_most < tail) return false;
  return at_most <= 1 - tail || (has_step_at(y) && cdf_below(y) < 1 - tail);
}

}  // namespace lgm
