#include <cmath>

#include "loss/quadrature.hpp"
#include "loss/special.hpp"

namespace lgm {
namespace {

/// y = f + sqrt(noise) t, with t a Student variable of `dof` degrees of freedom. Not log-concave.
class StudentT final : public Likelihood {
 public:
  StudentT(double log_noise, double log_dof)
      : log_noise_(log_noise),
        noise_(std::exp(log_noise)),
        dof_(std::exp(log_dof)),
        constant_((kLogTwoPi + std::log(dof_ / 2)) / 2 - log_gamma_ratio(dof_ / 2, 0.5)),
        d_constant_((1 + dof_ * (digamma(dof_ / 2) - digamma((dof_ + 1) / 2))) / 2) {}

  void prepare(Responses& responses) const override {
    responses.anchor = responses.y;
    responses.set_scale(log_noise_, kInfinity);
  }

  void terms(const Responses& responses, const Lanes& f, Terms& out) const override {
    Lanes log_excess;
    each_lane([&, dof = dof_](Index i) { log_excess[i] = square(responses.y[i] - f[i]) / (dof * responses.scale[i]); });
    simd::log1p(log_excess);
    each_lane([&, dof = dof_, constant = constant_, d_constant = d_constant_](Index i) {
      const double width = dof * responses.scale[i];
      const double residual = responses.y[i] - f[i];
      const double inverse = 1 / (width + square(residual));
      const double pull = (dof + 1) * inverse;
      out.value[i] = (dof + 1) / 2 * log_excess[i] + constant + responses.log_scale[i] / 2;
      out.slope[i] = -pull * residual;
      out.curvature[i] = pull * (width - square(residual)) * inverse;
      out.d_parameter[0][i] = (1 - pull * square(residual)) / 2;
      out.d_parameter[1][i] = (dof * log_excess[i] - pull * square(residual)) / 2 + d_constant;
    });
  }

  /// The noise is N(0, noise / w) with w ~ Gamma(a, a), a = dof / 2. So f integrates out in closed form, and the
  /// trapezoid rule in x = log w costs the same at any variance and needs no mode.
  void bayes(const Responses& responses, const Lanes& mean, const Lanes& variance, Terms& out) const override {
    const double a = dof_ / 2;
    Lanes squared;
    each_lane([&](Index i) { squared[i] = square(responses.y[i] - mean[i]); });
    const double spacing = 1 / std::sqrt(1 / square(0.3) + (a + 0.5) / square(0.8));
    const double drop = 26 / a;  // a (e^x - 1 - x) exceeds 26 outside the window.
    const double highest = std::log1p(drop + std::sqrt(2 * drop)) + std::log1p(1 / dof_);
    const double lowest =
        -std::log1p(squared.largest() / (dof_ * responses.scale.least())) - drop - std::sqrt(2 * drop);
    const auto nodes = static_cast<Index>(std::fmin((highest - lowest) / spacing + 1, 5000));
    const auto each_node = [&](auto visit) {
      for (Index k = 0; k < nodes; ++k) {
        const double x = highest - static_cast<double>(k) * spacing;
        visit(a * (x - std::expm1(x)), std::exp(-x));
      }
    };

    Lanes peak;
    peak.fill(-kInfinity);
    each_node([&](double log_prior, double multiple) {
      each_lane([&, log_prior, multiple](Index i) {
        const double noise = multiple * responses.scale[i];
        const double exponent = log_prior - squared[i] / (2 * (variance[i] + noise));
        peak[i] = exponent > peak[i] ? exponent : peak[i];
      });
    });
    out = {};
    Lanes mass{};
    each_node([&](double log_prior, double multiple) {
      Lanes precision;
      Lanes weight;
      each_lane([&, log_prior, multiple](Index i) {
        const double noise = multiple * responses.scale[i];
        precision[i] = 1 / (variance[i] + noise);
        weight[i] = log_prior - squared[i] * precision[i] / 2 - peak[i];
      });
      simd::exp(weight);
      each_lane([&, log_prior, multiple](Index i) {
        const double noise = multiple * responses.scale[i];
        const double w = weight[i] * std::sqrt(precision[i]);
        const double d_total = w * precision[i] * (1 - squared[i] * precision[i]) / 2;
        mass[i] += w;
        out.slope[i] += w * precision[i];
        out.d_variance[i] += d_total;
        out.d_parameter[0][i] += d_total * noise;
        out.d_parameter[1][i] -= w * log_prior;
      });
    });

    // log[a^a e^-a / Gamma(a)] is the mixing density's constant.
    const double constant = kLogTwoPi - std::log(a) / 2 + stirling_error(a) - std::log(spacing);
    const double d_constant = a * (digamma(a) - std::log(a));
    Lanes log_mass = mass;
    simd::log(log_mass);
    each_lane([&, constant, d_constant](Index i) {
      out.value[i] = constant - peak[i] - log_mass[i];
      out.slope[i] *= (mean[i] - responses.y[i]) / mass[i];
      out.d_variance[i] /= mass[i];
      out.curvature[i] = 2 * out.d_variance[i] + square(out.slope[i]);
      out.d_parameter[0][i] /= mass[i];
      out.d_parameter[1][i] = out.d_parameter[1][i] / mass[i] + d_constant;
    });
  }

  /// The poles lie sqrt(dof noise) from the real axis.
  [[nodiscard]] double node_spacing(const Responses& responses) const override {
    return 0.18 * std::sqrt(dof_ * responses.scale.least());
  }
  [[nodiscard]] double peak_spacing(const Responses& responses) const override {
    return std::min(node_spacing(responses), std::sqrt(responses.scale.least()) / 2);
  }

  void moments(const Responses& responses, const Lanes& mean, const Lanes& variance, Lanes& y_mean,
               Lanes& y_variance) const override {
    y_mean = mean;
    if (dof_ <= 1) y_mean.fill(kNaN);
    const double inflation = dof_ > 2 ? dof_ / (dof_ - 2) : kInfinity;
    each_lane([&](Index i) { y_variance[i] = variance[i] + inflation * responses.scale[i]; });
  }
  [[nodiscard]] double cdf(double y, double f, double /*trials*/) const override {
    return student_cdf(dof_, (y - f) / std::sqrt(noise_));
  }
  [[nodiscard]] double link(double mean) const override { return mean; }

 private:
  double log_noise_;
  double noise_;
  double dof_;
  double constant_;
  double d_constant_;
};

}  // namespace

std::unique_ptr<Likelihood> make_student_t(ConstSpan log_parameters) {
  return std::make_unique<StudentT>(log_parameters[0], log_parameters[1]);
}

}  // namespace lgm
