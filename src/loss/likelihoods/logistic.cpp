#include "loss/likelihoods/families.hpp"

namespace lgm {
namespace {

/// P(f) = 1 / (1 + e^-f). For y successes in n trials the loss is y softplus(-f) + (n - y) softplus(f) - log C(n, y).
/// Its mean under q has no closed form, so the inherited Likelihood::gibbs averages `terms` by quadrature.
class LogisticLikelihood final : public BinaryLikelihood {
 public:
  void terms(const Responses& responses, const Lanes& f, Terms& out) const override {
    const Logistic at(f);
    each_lane([&](Index i) {
      const double successes = responses.y[i];
      const double failures = responses.trials[i] - successes;
      out.value[i] = successes * at.mirrored_softplus[i] + failures * at.softplus[i] + responses.constant[i];
      out.slope[i] = failures * at.sigmoid[i] - successes * at.mirrored_sigmoid[i];
      out.curvature[i] = responses.trials[i] * at.sigmoid[i] * at.mirrored_sigmoid[i];
    });
  }

  [[nodiscard]] Form form(const Responses& responses) const override {
    return responses.binomial ? Form::general : Form::sigmoid;
  }
  [[nodiscard]] double link(double mean) const override { return std::log(mean / (1 - mean)); }

 private:
  [[nodiscard]] double single_step() const override { return 0.7; }
  [[nodiscard]] double chance_of_failure(double f) const override { return 1 / (1 + std::exp(f)); }
};

}  // namespace

std::unique_ptr<Likelihood> make_logistic(ConstSpan /*log_parameters*/) {
  return std::make_unique<LogisticLikelihood>();
}

}  // namespace lgm
