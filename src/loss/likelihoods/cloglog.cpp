#include "loss/likelihoods/families.hpp"
#include "loss/likelihoods/tails.hpp"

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

  static void of_successes(const Responses& responses, const Lanes& f, Terms& out) {
    for (Index i = 0; i < kLanes; ++i) {
      const double successes = responses.y[i];
      const TailTerms one = successes > 0 ? ExtremeValueTails::below(f[i]) : TailTerms{};
      out.value[i] = successes * one.value;
      out.slope[i] = successes * one.slope;
      out.curvature[i] = successes * one.curvature;
    }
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
