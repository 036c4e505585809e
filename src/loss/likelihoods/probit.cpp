#include "loss/likelihoods/families.hpp"
#include "loss/quadrature.hpp"

namespace lgm {
namespace {

/// -log Phi(x), the ratio rho = phi(x) / Phi(x) that is minus its slope, and its curvature rho (rho + x).
struct ProbitTerms {
  double value;
  double ratio;
  double curvature;
};

ProbitTerms probit_terms(double x) {
  const double log_density = -(x * x + kLogTwoPi) / 2;
  if (x > -8) {
    const double tail = normal_cdf(-std::abs(x));
    const double ratio = std::exp(log_density) / (x > 0 ? 1 - tail : tail);
    return {x > 0 ? -std::log1p(-tail) : -std::log(tail), ratio, ratio * (ratio + x)};
  }
  // Laplace's continued fraction gives rho + x itself, which would otherwise cancel.
  double excess = 0;
  for (int k = 20; k >= 1; --k) excess = k / (excess - x);
  const double ratio = excess - x;
  return {std::log(ratio) - log_density, ratio, ratio * excess};
}

/// P(f) = Phi(f).
class Probit final : public BinaryLikelihood {
 public:
  void terms(const Responses& responses, const Lanes& f, Terms& out) const override {
    for (Index i = 0; i < kLanes; ++i) {
      const double successes = responses.y[i];
      const double failures = responses.trials[i] - successes;
      const ProbitTerms success = successes > 0 ? probit_terms(f[i]) : ProbitTerms{};
      const ProbitTerms failure = failures > 0 ? probit_terms(-f[i]) : ProbitTerms{};
      out.value[i] = successes * success.value + failures * failure.value + responses.constant[i];
      out.slope[i] = failures * failure.ratio - successes * success.ratio;
      out.curvature[i] = successes * success.curvature + failures * failure.curvature;
    }
  }

  /// For one trial, E Phi(f) = Phi(mean / sqrt(1 + variance)).
  void bayes(const Responses& responses, const Lanes& mean, const Lanes& variance, Terms& out) const override {
    if (responses.binomial) return Likelihood::bayes(responses, mean, variance, out);
    Lanes shrunk;
    each_lane([&](Index i) { shrunk[i] = mean[i] / std::sqrt(1 + variance[i]); });
    terms(responses, shrunk, out);
    each_lane([&](Index i) {
      out.slope[i] /= std::sqrt(1 + variance[i]);
      out.curvature[i] /= 1 + variance[i];
    });
    set_bayes_d_variance(out);
  }

  [[nodiscard]] double link(double mean) const override { return normal_quantile(mean); }

 private:
  [[nodiscard]] double single_step() const override { return 0.6; }
  [[nodiscard]] double probability(double f) const override { return normal_cdf(f); }
};

}  // namespace

std::unique_ptr<Likelihood> make_probit(ConstSpan /*log_parameters*/) { return std::make_unique<Probit>(); }

}  // namespace lgm
