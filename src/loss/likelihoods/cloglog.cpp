#include "loss/likelihoods/families.hpp"

namespace lgm {
namespace {

/// P(f) = 1 - exp(-e^f), the chance of at least one event at the rate e^f. A failure's loss is e^f.
class Cloglog final : public BinaryLikelihood {
 public:
  void terms(const Responses& responses, const Lanes& f, Terms& out) const override {
    of_successes(responses, f, out);
    Lanes bounded;
    each_lane([&](Index i) { bounded[i] = f[i] < kLargestLogRate ? f[i] : kLargestLogRate; });
    add_failures(responses, bounded, out);
  }

  /// Only the successes need quadrature, since E e^f = exp(mean + variance / 2).
  void gibbs(const Responses& responses, const Lanes& mean, const Lanes& variance, Terms& out) const override {
    gaussian_average([&](const Lanes& f, Terms& at) { of_successes(responses, f, at); },
                     {single_step(), 0, 0, false, responses.is_coarse}, mean, variance, out);
    Lanes log_rate;
    each_lane([&](Index i) { log_rate[i] = mean[i] + variance[i] / 2; });
    add_failures(responses, log_rate, out);
    each_lane([&](Index i) { out.d_variance[i] = out.curvature[i] / 2; });
  }

  [[nodiscard]] double growth(const Responses& /*responses*/) const override { return 1; }
  [[nodiscard]] double link(double mean) const override { return std::log(-std::log1p(-mean)); }

 private:
  static constexpr double kLargestLogRate = 300;

  /// With t = e^f and rho = t / (e^t - 1), a success has the slope -rho and the curvature rho (rho + t - 1). Where t is
  /// small that cancels, and the loss is t / 2 - f.
  static void of_successes(const Responses& responses, const Lanes& f, Terms& out) {
    constexpr double kRare = -12;
    constexpr double kCertain = 6.5;  // Beyond it, e^-t underflows.
    Lanes rate;
    each_lane([&](Index i) { rate[i] = f[i] < kCertain ? f[i] : kCertain; });
    simd::exp(rate);
    Lanes odds_against;
    each_lane([&](Index i) { odds_against[i] = rate[i] + 1e-300; });
    simd::expm1(odds_against);
    each_lane([&](Index i) { odds_against[i] = 1 / odds_against[i]; });
    Lanes loss = odds_against;
    simd::log1p(loss);
    each_lane([&](Index i) {
      const double t = rate[i];
      const double rho = t * odds_against[i];
      const double curvature = rho * (rho + t - 1);
      const double value = loss[i];
      out.value[i] = responses.y[i] * (f[i] < kRare ? t / 2 - f[i] : value);
      out.slope[i] = responses.y[i] * (f[i] < kRare ? t / 2 - 1 : -rho);
      out.curvature[i] = responses.y[i] * (f[i] < kRare ? t / 2 : curvature);
    });
  }

  static void add_failures(const Responses& responses, const Lanes& log_rate, Terms& out) {
    Lanes rate = log_rate;
    simd::exp(rate);
    each_lane([&](Index i) {
      const double failures = responses.trials[i] - responses.y[i];
      const double loss = failures * (failures > 0 ? rate[i] : 0);
      out.value[i] += loss + responses.constant[i];
      out.slope[i] += loss;
      out.curvature[i] += loss;
    });
  }

  [[nodiscard]] double single_step() const override { return 0.3; }
  [[nodiscard]] double chance_of_failure(double f) const override { return std::exp(-std::exp(f)); }
};

}  // namespace

std::unique_ptr<Likelihood> make_cloglog(ConstSpan /*parameters*/) { return std::make_unique<Cloglog>(); }

}  // namespace lgm
