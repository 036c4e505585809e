#include "loss/likelihoods/families.hpp"
#include "loss/likelihoods/tails.hpp"
#include "loss/quadrature.hpp"

namespace lgm {
namespace {

/// P(f) = Phi(f).
class Probit final : public BinaryLikelihood {
 public:
  void terms(const Responses& responses, const Lanes& f, Terms& out) const override {
    for (Index i = 0; i < kLanes; ++i) {
      const double successes = responses.y[i];
      const double failures = responses.trials[i] - successes;
      const TailTerms success = successes > 0 ? NormalTails::below(f[i]) : TailTerms{};
      const TailTerms failure = failures > 0 ? NormalTails::above(f[i]) : TailTerms{};
      out.value[i] = successes * success.value + failures * failure.value + responses.constant[i];
      out.slope[i] = failures * failure.slope + successes * success.slope;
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
  [[nodiscard]] double chance_of_failure(double f) const override { return normal_cdf(-f); }
};

}  // namespace

std::unique_ptr<Likelihood> make_probit(ConstSpan /*log_parameters*/) { return std::make_unique<Probit>(); }

}  // namespace lgm
