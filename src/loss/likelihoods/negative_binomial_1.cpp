#include "loss/likelihoods/families.hpp"
#include "loss/likelihoods/gamma_lanes.hpp"

namespace lgm {
namespace {

/// Counts with mean e^f and variance mean (1 + 1 / k): a negative binomial of the size r = k e^f. The loss is
/// r log(1 + 1 / k) - log[Gamma(r + y) / Gamma(r)] + y log(1 + k) + log y!.
class NegativeBinomial1 final : public Likelihood {
 public:
  explicit NegativeBinomial1(double log_k) : log_k_(log_k) {}

  /// p(y | f) peaks below r = ky + 1, which gives the anchor.
  void prepare(Responses& responses) const override {
    responses.set_scale(log_k_, 14);
    Lanes next;
    each_lane([&](Index i) { next[i] = responses.y[i] + 1; });
    const GammaLanes factorial(next);
    const Logistic of_k(responses.log_scale);
    each_lane([&](Index i) {
      const double y = responses.y[i];
      responses.rate_factor[i] = responses.scale[i] * of_k.mirrored_softplus[i];
      responses.constant[i] = y * of_k.softplus[i] + (y > 1 ? factorial.value[i] : 0);
      responses.d_constant[i] = y * of_k.sigmoid[i];
      responses.anchor[i] = y + 1 / responses.scale[i];
    });
    simd::log(responses.anchor);
  }

  void terms(const Responses& responses, const Lanes& f, Terms& out) const override {
    rising_part(responses, f, out);
    add_rest(responses, f, out);
  }

  /// Only the rising factorial needs quadrature, since E e^f = exp(mean + variance / 2).
  void gibbs(const Responses& responses, const Lanes& mean, const Lanes& variance, Terms& out) const override {
    gaussian_average([&](const Lanes& f, Terms& at) { rising_part(responses, f, at); },
                     {0.6, 0, 0, false, responses.is_coarse}, mean, variance, out);
    Lanes log_rate;
    each_lane([&](Index i) { log_rate[i] = mean[i] + variance[i] / 2; });
    add_rest(responses, log_rate, out);
    each_lane([&](Index i) { out.d_variance[i] = out.curvature[i] / 2; });
  }

  [[nodiscard]] double node_spacing(const Responses& /*responses*/) const override { return 0.35; }
  [[nodiscard]] double peak_spacing(const Responses& responses) const override {
    return node_spacing(responses) / std::sqrt(1 + responses.y.largest() / 4);
  }
  [[nodiscard]] double growth(const Responses& /*responses*/) const override { return 1; }
  [[nodiscard]] bool may_have_two_modes() const override { return true; }

  void moments(const Responses& responses, const Lanes& mean, const Lanes& variance, Lanes& y_mean,
               Lanes& y_variance) const override {
    for (Index i = 0; i < kLanes; ++i) {
      y_mean[i] = std::exp(mean[i] + variance[i] / 2);
      y_variance[i] = y_mean[i] * (1 + 1 / responses.scale[i]) + std::expm1(variance[i]) * square(y_mean[i]);
    }
  }

  /// Beyond k = e^20 the counts are Poisson to 8 digits, and k / (1 + k) would lose more than that.
  [[nodiscard]] double cdf(double y, double f, double /*trials*/) const override {
    if (log_k_ > 20) return gamma_upper(y + 1, std::exp(f));
    return beta_lower(std::exp(std::clamp(log_k_ + f, -300.0, kLargestLogSize)), y + 1, 1 / (1 + std::exp(-log_k_)));
  }
  [[nodiscard]] double link(double mean) const override { return std::log(mean); }

 private:
  static constexpr double kLargestLogSize = 150;

  static void rising_part(const Responses& responses, const Lanes& f, Terms& out) {
    Lanes log_size;
    each_lane([&](Index i) { log_size[i] = std::min(f[i] + responses.log_scale[i], double{kLargestLogSize}); });
    const RisingLanes rising(log_size, responses.y);
    each_lane([&](Index i) {
      out.value[i] = -rising.value[i];
      out.slope[i] = -rising.slope[i];
      out.curvature[i] = -rising.curvature[i];
    });
  }

  /// The rising factorial has the same slope in log k as in f.
  static void add_rest(const Responses& responses, const Lanes& log_rate, Terms& out) {
    Lanes rate = log_rate;
    simd::exp(rate);
    each_lane([&](Index i) {
      const double k = responses.scale[i];
      const double of_none = rate[i] * responses.rate_factor[i];
      out.d_parameter[0][i] =
          out.slope[i] + rate[i] * (responses.rate_factor[i] - k / (1 + k)) + responses.d_constant[i];
      out.value[i] += of_none + responses.constant[i];
      out.slope[i] += of_none;
      out.curvature[i] += of_none;
    });
  }

  double log_k_;
};

}  // namespace

std::unique_ptr<Likelihood> make_negative_binomial_1(ConstSpan parameters) {
  return std::make_unique<NegativeBinomial1>(parameters[0]);
}

}  // namespace lgm
