#include "loss/likelihoods/families.hpp"

namespace lgm {
namespace {

/// Kubinec's ordered beta. A share is 0 with the probability sigmoid(lower - f), 1 with the probability
/// sigmoid(f - upper), and otherwise beta with the mean sigmoid(f). The parameters are the beta's, the lower cut, and
/// the logarithm of the gap between the cuts.
class OrderedBeta final : public Likelihood {
 public:
  explicit OrderedBeta(ConstSpan parameters)
      : inner_(likelihood_named("beta").make(parameters)), lower_(parameters[1]), gap_(std::exp(parameters[2])) {}

  void prepare(Responses& responses) const override { prepare_with_stand_in(*inner_, responses, 1, 0.5); }

  /// Between the ends, the loss is the beta's + softplus(lower - f) + softplus(f - upper) - log(1 - e^-gap).
  void terms(const Responses& responses, const Lanes& f, Terms& out) const override {
    inner_->terms(responses, f, out);
    const Logistic zero = logit_of_zero(f);
    const Logistic one = logit_of_one(f);
    const double odds = 1 / std::expm1(gap_);
    each_lane([&, odds, constant = std::log1p(odds), gap = gap_](Index i) {
      // The indicators are numbers, so that the loop has no branch.
      const double at_zero = responses.y[i] == 0 ? 1 : 0;
      const double at_one = responses.y[i] == 1 ? 1 : 0;
      const double inside = 1 - at_zero - at_one;
      const double d_lower = inside * (zero.sigmoid[i] + odds) - at_zero * zero.mirrored_sigmoid[i];
      const double d_upper = at_one * one.mirrored_sigmoid[i] - inside * (one.sigmoid[i] + odds);
      out.value[i] = inside * (out.value[i] + zero.softplus[i] + one.softplus[i] + constant) +
                     at_zero * zero.mirrored_softplus[i] + at_one * one.mirrored_softplus[i];
      out.slope[i] = inside * out.slope[i] - d_lower - d_upper;
      out.curvature[i] = inside * out.curvature[i] + (1 - at_one) * zero.sigmoid[i] * zero.mirrored_sigmoid[i] +
                         (1 - at_zero) * one.sigmoid[i] * one.mirrored_sigmoid[i];
      out.d_parameter[0][i] *= inside;
      out.d_parameter[1][i] = d_lower + d_upper;
      out.d_parameter[2][i] = gap * d_upper;
    });
  }

  [[nodiscard]] double node_spacing(const Responses& responses) const override {
    return inner_->node_spacing(responses);
  }
  [[nodiscard]] double peak_spacing(const Responses& responses) const override {
    return inner_->peak_spacing(responses);
  }

  void moments(const Responses& responses, const Lanes& mean, const Lanes& variance, Lanes& y_mean,
               Lanes& y_variance) const override {
    const auto given_f = [&](const Lanes& f, Terms& out) {
      const Logistic share(f);
      const Logistic zero = logit_of_zero(f);
      const Logistic one = logit_of_one(f);
      each_lane([&](Index i) {
        const double inside = (zero.mirrored_sigmoid[i] - one.sigmoid[i]) * share.sigmoid[i];
        out.value[i] = one.sigmoid[i] + inside;
        out.slope[i] =
            one.sigmoid[i] + inside * (share.sigmoid[i] + share.mirrored_sigmoid[i] / (responses.scale[i] + 1));
      });
    };
    averaged_moments(given_f, {0.5}, mean, variance, y_mean, y_variance);
  }

  [[nodiscard]] double cdf(double y, double f, double /*trials*/) const override {
    return y >= 1 ? 1 : cdf_below(y, f);
  }
  [[nodiscard]] double cdf_below(double y, double f) const override {
    const double zero = 1 / (1 + std::exp(f - lower_));
    const double not_one = 1 / (1 + std::exp(f - lower_ - gap_));
    return zero + (not_one - zero) * inner_->cdf(y, f, 1);
  }
  /// This ignores the ends.
  [[nodiscard]] double link(double mean) const override { return inner_->link(mean); }

 private:
  [[nodiscard]] Logistic logit_of_zero(const Lanes& f) const {
    Lanes x;
    each_lane([&, lower = lower_](Index i) { x[i] = lower - f[i]; });
    return Logistic(x);
  }
  [[nodiscard]] Logistic logit_of_one(const Lanes& f) const {
    Lanes x;
    each_lane([&, upper = lower_ + gap_](Index i) { x[i] = f[i] - upper; });
    return Logistic(x);
  }

  std::unique_ptr<Likelihood> inner_;
  double lower_;
  double gap_;
};

}  // namespace

std::unique_ptr<Likelihood> make_ordered_beta(ConstSpan parameters) {
  return std::make_unique<OrderedBeta>(parameters);
}

}  // namespace lgm
