#include "loss/likelihoods/families.hpp"
#include "loss/likelihoods/zero_modified.hpp"

namespace lgm {
namespace {

/// An amount is 0 with the probability sigmoid(g), where g is the second parameter, and otherwise gamma with the mean
/// e^f. The loss of a zero is free of f, so each expectation is the gamma's own.
class HurdleGamma final : public Likelihood {
 public:
  explicit HurdleGamma(ConstSpan parameters)
      : amounts_(likelihood_named("gamma").make(parameters)), logit_(parameters[1]) {}

  void prepare(Responses& responses) const override {
    if (!responses.has_same_counts) prepare_with_stand_in(*amounts_, responses, kInfinity, 1);
    prepare_zeros(responses, logit_, 1);
  }

  void terms(const Responses& responses, const Lanes& f, Terms& out) const override {
    gibbs(responses, f, Lanes{}, out);
  }

  void gibbs(const Responses& responses, const Lanes& mean, const Lanes& variance, Terms& out) const override {
    amounts_->gibbs(responses, mean, variance, out);
    add_zeros(responses, out);
  }

  /// A zero's stand-in is moved to the mean, where its mode takes no search.
  void bayes(const Responses& responses, const Lanes& mean, const Lanes& variance, Terms& out) const override {
    Responses of_amounts = responses;
    of_amounts.parameters = std::min<Index>(responses.parameters, 1);
    each_lane([&](Index i) { of_amounts.anchor[i] = responses.y[i] == 0 ? mean[i] : responses.anchor[i]; });
    amounts_->bayes(of_amounts, mean, variance, out);
    add_zeros(responses, out);
  }

  [[nodiscard]] double node_spacing(const Responses& responses) const override {
    return amounts_->node_spacing(responses);
  }
  [[nodiscard]] double peak_spacing(const Responses& responses) const override {
    return amounts_->peak_spacing(responses);
  }
  [[nodiscard]] double growth(const Responses& responses) const override { return amounts_->growth(responses); }

  void moments(const Responses& responses, const Lanes& mean, const Lanes& variance, Lanes& y_mean,
               Lanes& y_variance) const override {
    amounts_->moments(responses, mean, variance, y_mean, y_variance);
    each_lane([&](Index i) {
      const double zero = responses.d_shape[i];
      y_variance[i] = (1 - zero) * (y_variance[i] + zero * square(y_mean[i]));
      y_mean[i] *= 1 - zero;
    });
  }

  [[nodiscard]] double cdf(double y, double f, double trials) const override {
    return chance_of_zero() + (1 - chance_of_zero()) * (y > 0 ? amounts_->cdf(y, f, trials) : 0);
  }
  [[nodiscard]] double link(double mean) const override { return std::log(mean / (1 - chance_of_zero())); }

 private:
  [[nodiscard]] double chance_of_zero() const { return 1 / (1 + std::exp(-logit_)); }

  static void add_zeros(const Responses& responses, Terms& out) {
    for (Index i = 0; i < kLanes; ++i) {
      const bool is_zero = responses.y[i] == 0;
      out.value[i] = is_zero ? responses.ends[0][i] : responses.ends[1][i] + out.value[i];
      out.d_parameter[1][i] = responses.d_shape[i] - (is_zero ? 1 : 0);
      if (is_zero) out.slope[i] = out.curvature[i] = out.d_variance[i] = out.d_parameter[0][i] = 0;
    }
  }

  std::unique_ptr<Likelihood> amounts_;
  double logit_;
};

}  // namespace

std::unique_ptr<Likelihood> make_hurdle_gamma(ConstSpan parameters) {
  return std::make_unique<HurdleGamma>(parameters);
}

}  // namespace lgm
