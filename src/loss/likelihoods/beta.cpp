#include "loss/likelihoods/families.hpp"
#include "loss/likelihoods/gamma_lanes.hpp"

namespace lgm {
namespace {

/// A share is Beta(a, b), with a = k sigmoid(f) and b = k sigmoid(-f). If `kIsBinomial`, y counts the successes in n
/// trials with that chance, and otherwise y is the share. Either loss is h(a) + h(b) + a constant.
template <bool kIsBinomial>
class BetaLikelihood final : public Likelihood {
 public:
  explicit BetaLikelihood(double log_k) : log_k_(log_k) {}

  /// It leaves in `ends` what each side has observed: a count, or the logarithm of a share.
  void prepare(Responses& responses) const override {
    responses.set_scale(log_k_, 15);
    for (Index i = 0; i < kLanes; ++i) {
      const double y = responses.y[i];
      const double n = responses.trials[i];
      const double k = responses.scale[i];
      responses.ends[0][i] = kIsBinomial ? y : std::log(y);
      responses.ends[1][i] = kIsBinomial ? n - y : std::log1p(-y);
      responses.constant[i] = kIsBinomial ? log_gamma_ratio(k, n) + log_gamma(y + 1) - log_gamma_ratio(n - y + 1, y)
                                          : responses.ends[0][i] + responses.ends[1][i] - log_gamma(k);
      responses.d_constant[i] = k * ((kIsBinomial ? digamma(n + k) : 0) - digamma(k));
    }
  }

  void terms(const Responses& responses, const Lanes& f, Terms& out) const override {
    const Logistic at(f);
    const Side a = side(responses, at.sigmoid, at.mirrored_softplus, responses.ends[0]);
    const Side b = side(responses, at.mirrored_sigmoid, at.softplus, responses.ends[1]);
    each_lane([&](Index i) {
      const double p = at.sigmoid[i];
      const double q = at.mirrored_sigmoid[i];
      out.value[i] = a.value[i] + b.value[i] + responses.constant[i];
      out.slope[i] = a.slope[i] * q - b.slope[i] * p;
      out.curvature[i] = a.curvature[i] * q * q + b.curvature[i] * p * p - (a.slope[i] + b.slope[i]) * p * q;
      out.d_parameter[0][i] = a.slope[i] + b.slope[i] + responses.d_constant[i];
    });
  }

  [[nodiscard]] double node_spacing(const Responses& /*responses*/) const override { return 0.3; }
  [[nodiscard]] double peak_spacing(const Responses& responses) const override {
    return 0.3 / std::sqrt(1 + (kIsBinomial ? std::min(responses.scale.largest(), responses.trials.largest())
                                            : responses.scale.largest()) /
                                   8);
  }

  void moments(const Responses& responses, const Lanes& mean, const Lanes& variance, Lanes& y_mean,
               Lanes& y_variance) const override {
    const auto given_f = [&](const Lanes& f, Terms& out) {
      const Logistic at(f);
      each_lane([&](Index i) {
        const double n = responses.trials[i];
        const double k = responses.scale[i];
        out.value[i] = n * at.sigmoid[i];
        out.slope[i] = out.value[i] * (out.value[i] + at.mirrored_sigmoid[i] * (kIsBinomial ? k + n : 1) / (k + 1));
      });
    };
    averaged_moments(given_f, {0.5}, mean, variance, y_mean, y_variance);
  }

  [[nodiscard]] double cdf(double y, double f, double trials) const override {
    const double k = std::exp(log_k_);
    const double a = k / (1 + std::exp(-std::max(f, -300.0)));
    const double b = k / (1 + std::exp(std::min(f, 300.0)));
    if (!kIsBinomial) return beta_lower(a, b, y);
    double log_mass = log_gamma_ratio(b, trials) - log_gamma_ratio(k, trials);
    double sum = std::exp(log_mass);
    for (Index count = 1; count <= static_cast<Index>(std::min(y, trials)); ++count) {
      const auto j = static_cast<double>(count);
      log_mass += std::log((trials - j + 1) * (j - 1 + a) / (j * (trials - j + b)));
      sum += std::exp(log_mass);
    }
    return sum;
  }

  [[nodiscard]] double link(double mean) const override { return std::log(mean / (1 - mean)); }

 private:
  /// h, and its two derivatives in log a.
  struct Side {
    Lanes value;
    Lanes slope;
    Lanes curvature;
  };

  /// h(a) is log Gamma(a) - a log y for a share, and log Gamma(a) - log Gamma(a + y) for a count. Both use
  /// log Gamma(a) = log Gamma(a + 1) - log a, since a may underflow.
  static Side side(const Responses& responses, const Lanes& share, const Lanes& minus_log_share, const Lanes& seen) {
    Lanes a;
    Lanes x;
    each_lane([&](Index i) {
      a[i] = responses.scale[i] * share[i];
      x[i] = a[i] + 1;
    });
    GammaLanes at(x);
    if constexpr (kIsBinomial) {
      each_lane([&](Index i) { x[i] = a[i] + (seen[i] > 0 ? seen[i] : 1); });
      const GammaLanes after(x);
      each_lane([&](Index i) {
        at.value[i] -= after.value[i];
        at.digamma[i] -= after.digamma[i];
        at.trigamma[i] -= after.trigamma[i];
      });
    }
    Side out;
    each_lane([&](Index i) {
      const double counts = kIsBinomial && seen[i] == 0 ? 0 : 1;
      const double linear = kIsBinomial ? 0 : a[i] * seen[i];
      out.value[i] = counts * (at.value[i] + minus_log_share[i] - responses.log_scale[i] - linear);
      out.slope[i] = counts * (a[i] * at.digamma[i] - 1 - linear);
      out.curvature[i] = counts * (a[i] * (a[i] * at.trigamma[i] + at.digamma[i]) - linear);
    });
    return out;
  }

  double log_k_;
};

}  // namespace

std::unique_ptr<Likelihood> make_beta(ConstSpan parameters) {
  return std::make_unique<BetaLikelihood<false>>(parameters[0]);
}
std::unique_ptr<Likelihood> make_beta_binomial(ConstSpan parameters) {
  return std::make_unique<BetaLikelihood<true>>(parameters[0]);
}

}  // namespace lgm
