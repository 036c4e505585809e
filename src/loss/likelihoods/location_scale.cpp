// The likelihoods that take censored targets: weibull, lognormal, and the gaussian in its general form.
#include "loss/likelihoods/families.hpp"
#include "loss/likelihoods/tails.hpp"

namespace lgm {
namespace {

/// t = f + sigma Z, where t is y or, if `kOfLogarithm`, log y. A censored row has the probability of its interval.
/// The parameter is log sigma for a logarithm, and otherwise log sigma^2.
template <class Tails, bool kOfLogarithm>
class LocationScale final : public Likelihood {
 public:
  explicit LocationScale(double parameter) : parameter_(parameter) {}

  /// It leaves sigma in `scale`.
  void prepare(Responses& responses) const override {
    responses.set_scale(parameter_);
    responses.anchor = responses.y;
    if constexpr (kOfLogarithm) {
      simd::log(responses.anchor);
    } else {
      each_lane([&](Index i) { responses.scale[i] = std::sqrt(responses.scale[i]); });
    }
    each_lane([&](Index i) {
      responses.constant[i] = kPerParameter * responses.log_scale[i] + (kOfLogarithm ? responses.anchor[i] : 0);
    });
    for (Index i = 0; responses.is_censored && i < kLanes; ++i) {
      responses.ends[0][i] = link(responses.lower[i]);
      responses.ends[1][i] = link(responses.upper[i]);
    }
  }

  void terms(const Responses& responses, const Lanes& f, Terms& out) const override {
    for (Index i = 0; i < kLanes; ++i) {
      const double inverse = 1 / responses.scale[i];
      TailTerms in_z{};
      double in_log_sigma = 0;
      if (!responses.is_censored || responses.lower[i] == responses.upper[i]) {
        const double z = (responses.anchor[i] - f[i]) * inverse;
        in_z = Tails::density(z);
        in_z.value += responses.constant[i];
        in_log_sigma = 1 - z * in_z.slope;
      } else {
        const double lower = (responses.ends[0][i] - f[i]) * inverse;
        const double upper = (responses.ends[1][i] - f[i]) * inverse;
        const IntervalTerms at = interval_terms<Tails>(lower, upper);
        in_z = {at.value, at.d_lower + at.d_upper, at.curvature};
        in_log_sigma = -(std::isinf(lower) ? 0 : lower * at.d_lower) - (std::isinf(upper) ? 0 : upper * at.d_upper);
      }
      out.value[i] = in_z.value;
      out.slope[i] = -in_z.slope * inverse;
      out.curvature[i] = in_z.curvature * square(inverse);
      out.d_parameter[0][i] = kPerParameter * in_log_sigma;
    }
  }

  /// Under normal noise, the variance of f adds to sigma^2.
  void bayes(const Responses& responses, const Lanes& mean, const Lanes& variance, Terms& out) const override {
    if constexpr (!kIsNormal) return Likelihood::bayes(responses, mean, variance, out);
    Responses widened = responses;
    Lanes ratio;
    each_lane([&](Index i) { ratio[i] = 1 + variance[i] / square(responses.scale[i]); });
    Lanes log_ratio = ratio;
    simd::log(log_ratio);
    each_lane([&](Index i) {
      widened.scale[i] *= std::sqrt(ratio[i]);
      widened.constant[i] += log_ratio[i] / 2;
    });
    terms(widened, mean, out);
    each_lane([&](Index i) { out.d_parameter[0][i] /= ratio[i]; });
    set_bayes_d_variance(out);
  }

  [[nodiscard]] double node_spacing(const Responses& responses) const override {
    return kIsNormal && !responses.is_censored ? kInfinity : peak_spacing(responses);
  }
  [[nodiscard]] double peak_spacing(const Responses& responses) const override {
    return (kIsNormal ? 0.5 : 0.3) * responses.scale.least();
  }
  [[nodiscard]] double growth(const Responses& responses) const override {
    return kIsNormal ? 0 : 1 / responses.scale.least();
  }

  void moments(const Responses& responses, const Lanes& mean, const Lanes& variance, Lanes& y_mean,
               Lanes& y_variance) const override {
    // This is log E e^(sZ).
    const auto cumulant = [](double s) { return kIsNormal ? s * s / 2 : log_gamma(1 + s); };
    for (Index i = 0; i < kLanes; ++i) {
      const double sigma = responses.scale[i];
      y_mean[i] = kOfLogarithm ? std::exp(mean[i] + variance[i] / 2 + cumulant(sigma)) : mean[i];
      y_variance[i] = kOfLogarithm
                          ? square(y_mean[i]) * std::expm1(variance[i] + cumulant(2 * sigma) - 2 * cumulant(sigma))
                          : variance[i] + square(sigma);
    }
  }

  [[nodiscard]] double cdf(double y, double f, double /*trials*/) const override {
    const double z = (link(y) - f) * std::exp(-kPerParameter * parameter_);
    return kIsNormal ? normal_cdf(z) : -std::expm1(-std::exp(z));
  }
  [[nodiscard]] double link(double mean) const override { return kOfLogarithm ? std::log(std::max(mean, 0.0)) : mean; }
  [[nodiscard]] std::optional<double> gaussian_noise() const override {
    return kOfLogarithm ? std::nullopt : std::optional(std::exp(parameter_));
  }

 private:
  static constexpr bool kIsNormal = std::is_same_v<Tails, NormalTails>;
  static constexpr double kPerParameter = kOfLogarithm ? 1 : 0.5;  ///< d log sigma / d parameter

  double parameter_;
};

}  // namespace

std::unique_ptr<Likelihood> make_general_gaussian(ConstSpan parameters) {
  return std::make_unique<LocationScale<NormalTails, false>>(parameters[0]);
}
std::unique_ptr<Likelihood> make_lognormal(ConstSpan parameters) {
  return std::make_unique<LocationScale<NormalTails, true>>(parameters[0]);
}
std::unique_ptr<Likelihood> make_weibull(ConstSpan parameters) {
  return std::make_unique<LocationScale<ExtremeValueTails, true>>(parameters[0]);
}

}  // namespace lgm
