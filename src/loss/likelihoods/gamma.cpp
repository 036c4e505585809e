#include "loss/likelihoods/families.hpp"

namespace lgm {
namespace {

/// Positive values with mean e^f and variance mean^2 / k. With u = log y - f the loss is
/// k (e^u - 1 - u) + log y + [k - k log k + log Gamma(k)].
class Gamma final : public LogLinkLikelihood {
 public:
  explicit Gamma(double log_k)
      : LogLinkLikelihood(0, std::exp(-log_k)),
        k_(std::exp(log_k)),
        constant_((kLogTwoPi - log_k) / 2 + stirling_error(k_)),
        d_constant_(k_ * (digamma(k_) - log_k)) {}

  void prepare(Responses& responses) const override {
    responses.anchor = responses.y;
    simd::log(responses.anchor);
  }

  void terms(const Responses& responses, const Lanes& f, Terms& out) const override {
    gibbs(responses, f, Lanes{}, out);
  }

  void gibbs(const Responses& responses, const Lanes& mean, const Lanes& variance, Terms& out) const override {
    Lanes growth;
    each_lane([&](Index i) { growth[i] = responses.anchor[i] - mean[i] + variance[i] / 2; });
    simd::expm1(growth);
    each_lane([&, k = k_, constant = constant_, d_constant = d_constant_](Index i) {
      const double misfit = k * (growth[i] - (responses.anchor[i] - mean[i]));
      out.value[i] = misfit + responses.anchor[i] + constant;
      out.slope[i] = -k * growth[i];
      out.curvature[i] = k * (1 + growth[i]);
      out.d_variance[i] = out.curvature[i] / 2;
      out.d_parameter[0][i] = misfit + d_constant;
    });
  }

  [[nodiscard]] bool grows_exponentially() const override { return true; }
  [[nodiscard]] double cdf(double y, double f, double /*trials*/) const override {
    return gamma_lower(k_, k_ * y * std::exp(-f));
  }

 private:
  double k_;
  double constant_;
  double d_constant_;
};

}  // namespace

std::unique_ptr<Likelihood> make_gamma(ConstSpan log_parameters) { return std::make_unique<Gamma>(log_parameters[0]); }

}  // namespace lgm
