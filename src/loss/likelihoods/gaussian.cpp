#include <cmath>

#include "loss/quadrature.hpp"
#include "loss/special.hpp"

namespace lgm {
namespace {

/// y ~ N(f, noise).
class GaussianLikelihood final : public Likelihood {
 public:
  explicit GaussianLikelihood(double log_noise) : noise_(std::exp(log_noise)), constant_((kLogTwoPi + log_noise) / 2) {}

  void prepare(Responses& responses) const override { responses.anchor = responses.y; }

  void terms(const Responses& responses, const Lanes& f, Terms& out) const override {
    gibbs(responses, f, Lanes{}, out);
  }

  void gibbs(const Responses& responses, const Lanes& mean, const Lanes& variance, Terms& out) const override {
    each_lane([&, precision = 1 / noise_, constant = constant_](Index i) {
      const double residual = responses.y[i] - mean[i];
      const double misfit = (square(residual) + variance[i]) * precision / 2;
      out.value[i] = constant + misfit;
      out.slope[i] = -residual * precision;
      out.curvature[i] = precision;
      out.d_variance[i] = precision / 2;
      out.d_parameter[0][i] = 0.5 - misfit;
    });
  }

  void bayes(const Responses& responses, const Lanes& mean, const Lanes& variance, Terms& out) const override {
    Lanes log_total;
    each_lane([&, noise = noise_](Index i) { log_total[i] = noise + variance[i]; });
    simd::log(log_total);
    each_lane([&, noise = noise_](Index i) {
      const double residual = responses.y[i] - mean[i];
      const double precision = 1 / (noise + variance[i]);
      out.value[i] = (kLogTwoPi + log_total[i] + square(residual) * precision) / 2;
      out.slope[i] = -residual * precision;
      out.curvature[i] = precision;
      out.d_variance[i] = (precision - square(out.slope[i])) / 2;
      out.d_parameter[0][i] = noise * out.d_variance[i];
    });
  }

  [[nodiscard]] double node_spacing(const Responses& /*responses*/) const override { return kInfinity; }
  [[nodiscard]] double peak_spacing(const Responses& /*responses*/) const override { return std::sqrt(noise_) / 2; }

  void moments(const Responses& /*responses*/, const Lanes& mean, const Lanes& variance, Lanes& y_mean,
               Lanes& y_variance) const override {
    y_mean = mean;
    each_lane([&](Index i) { y_variance[i] = variance[i] + noise_; });
  }
  [[nodiscard]] double cdf(double y, double f, double /*trials*/) const override {
    return normal_cdf((y - f) / std::sqrt(noise_));
  }
  [[nodiscard]] double link(double mean) const override { return mean; }
  [[nodiscard]] std::optional<double> gaussian_noise() const override { return noise_; }

 private:
  double noise_;
  double constant_;
};

}  // namespace

std::unique_ptr<Likelihood> make_gaussian(ConstSpan log_parameters) {
  return std::make_unique<GaussianLikelihood>(log_parameters[0]);
}

}  // namespace lgm
