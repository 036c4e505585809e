#include "loss/likelihoods/families.hpp"

namespace lgm {
namespace {

/// Positive values with mean e^f and variance mean^2 / k. With u = log y - f the loss is
/// k (e^u - 1 - u) + log y + [k - k log k + log Gamma(k)].
class Gamma final : public LogLinkLikelihood {
 public:
  explicit Gamma(double log_k)
      : LogLinkLikelihood(0, std::exp(-log_k)), log_k_(log_k), constants_(constants_at(log_k)) {}

  void prepare(Responses& responses) const override {
    responses.anchor = responses.y;
    simd::log(responses.anchor);
    responses.set_scale(log_k_, 20);
    for (Index i = 0; i < kLanes; ++i)
      std::tie(responses.constant[i], responses.d_constant[i]) =
          responses.shifts[0] ? constants_at(responses.log_scale[i]) : constants_;
  }

  void terms(const Responses& responses, const Lanes& f, Terms& out) const override {
    gibbs(responses, f, Lanes{}, out);
  }

  void gibbs(const Responses& responses, const Lanes& mean, const Lanes& variance, Terms& out) const override {
    Lanes growth;
    each_lane([&](Index i) { growth[i] = responses.anchor[i] - mean[i] + variance[i] / 2; });
    simd::expm1(growth);
    each_lane([&](Index i) {
      const double k = responses.scale[i];
      const double misfit = k * (growth[i] - (responses.anchor[i] - mean[i]));
      out.value[i] = misfit + responses.anchor[i] + responses.constant[i];
      out.slope[i] = -k * growth[i];
      out.curvature[i] = k * (1 + growth[i]);
      out.d_variance[i] = out.curvature[i] / 2;
      out.d_parameter[0][i] = misfit + responses.d_constant[i];
    });
  }

  [[nodiscard]] double growth(const Responses& /*responses*/) const override { return 1; }
  [[nodiscard]] double cdf(double y, double f, double /*trials*/) const override {
    return gamma_lower(std::exp(log_k_), y * std::exp(log_k_ - f));
  }

 private:
  static std::pair<double, double> constants_at(double log_k) {
    const double k = std::exp(log_k);
    return {(kLogTwoPi - log_k) / 2 + stirling_error(k), k * (digamma(k) - log_k)};
  }

  double log_k_;
  std::pair<double, double> constants_;
};

}  // namespace

std::unique_ptr<Likelihood> make_gamma(ConstSpan log_parameters) { return std::make_unique<Gamma>(log_parameters[0]); }

}  // namespace lgm
