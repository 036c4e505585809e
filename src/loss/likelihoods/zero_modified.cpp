// Counts with a model of their own for the zeros: zero-inflated ones, hurdles, and truncated ones.
#include "loss/likelihoods/zero_modified.hpp"

#include <numbers>
#include "loss/likelihoods/families.hpp"

namespace lgm {
namespace {

/// A count is 0 with the probability sigmoid(g), where g is the last parameter, and otherwise comes from `Counts`.
class ZeroModified : public Likelihood {
 public:
  ZeroModified(Counts family, ConstSpan parameters)
      : family_(family),
        counts_(likelihood_named(name_of(family)).make(parameters)),
        zero_(family == Counts::poisson ? 0 : 1),
        logit_(std::ssize(parameters) > zero_ ? parameters.back() : kLogitOfNever),
        log_k_(zero_ > 0 ? parameters[0] : kInfinity) {}

  void prepare(Responses& responses) const final {
    if (!responses.has_same_counts) counts_->prepare(responses);
    prepare_zeros(responses, logit_, zero_);
  }

  [[nodiscard]] bool may_have_two_modes() const final { return counts_->may_have_two_modes(); }
  [[nodiscard]] double peak_spacing(const Responses& responses) const final {
    return std::min(node_spacing(responses), counts_->peak_spacing(responses));
  }
  [[nodiscard]] double growth(const Responses& responses) const final { return counts_->growth(responses); }
  [[nodiscard]] double link(double mean) const final { return std::log(mean / (1 - chance_of_zero())); }

  void moments(const Responses& responses, const Lanes& mean, const Lanes& variance, Lanes& y_mean,
               Lanes& y_variance) const final {
    const auto given_f = [&](const Lanes& f, Terms& at) {
      for (Index i = 0; i < kLanes; ++i) {
        const double log_k = zero_ > 0 ? responses.log_scale[i] : kInfinity;
        const double rate = std::exp(std::max(f[i], kLeastLogRate));
        at.value[i] = (1 - responses.d_shape[i]) * rate / kept_share(f[i], log_k);
        at.slope[i] = at.value[i] * (1 + rate + (family_ == Counts::negative_binomial_1 ? 1 : rate) * std::exp(-log_k));
      }
    };
    averaged_moments(given_f, {0.3, 1}, mean, variance, y_mean, y_variance);
  }

  [[nodiscard]] double cdf(double y, double f, double trials) const final {
    const double kept = kept_share(f, log_k_);
    // Where nearly all the counts are 0, the ones that pass a hurdle are 1.
    const double above = y == 0 && kept < 1 ? 1 : (kept < 1e-8 ? 0 : (1 - counts_->cdf(y, f, trials)) / kept);
    return 1 - (1 - chance_of_zero()) * above;
  }

 protected:
  static constexpr double kLeastLogRate = -300;
  static constexpr double kLogitOfNever = -700;

  [[nodiscard]] double chance_of_zero() const { return 1 / (1 + std::exp(-logit_)); }
  /// The probability that a draw of the counts is kept, and not drawn again.
  [[nodiscard]] virtual double kept_share(double f, double log_k) const = 0;

  Counts family_;
  std::unique_ptr<Likelihood> counts_;
  Index zero_;  ///< The place of g among the parameters.

 private:
  double logit_;
  double log_k_;
};

/// The count may be 0 as well.
class ZeroInflated final : public ZeroModified {
 public:
  using ZeroModified::ZeroModified;

  void terms(const Responses& responses, const Lanes& f, Terms& out) const override {
    counts_->terms(responses, f, out);
    mix(responses, out);
  }

  /// The expectation of a mixture is the mixture of the expectations.
  void bayes(const Responses& responses, const Lanes& mean, const Lanes& variance, Terms& out) const override {
    Responses of_counts = responses;
    of_counts.parameters = std::min(responses.parameters, zero_);
    counts_->bayes(of_counts, mean, variance, out);
    mix(responses, out);
    set_bayes_d_variance(out);
  }

  /// The loss of a zero has poles where e^f = -g + i pi. A rate beyond 10 with a zero and a still lower g is too
  /// unlikely
  /// to matter.
  [[nodiscard]] double node_spacing(const Responses& responses) const override {
    return 0.2 * std::atan2(std::numbers::pi, std::min(responses.ends[0].largest(), 10.0));
  }

 private:
  [[nodiscard]] double kept_share(double /*f*/, double /*log_k*/) const override { return 1; }

  /// From the counts' loss l, that of a zero is softplus(-g) - softplus(-g - l).
  void mix(const Responses& responses, Terms& out) const {
    Lanes log_odds;  // These are the odds that a zero came from the counts.
    each_lane([&](Index i) {
      const double odds = responses.ends[0][i] - responses.ends[1][i] - out.value[i];
      log_odds[i] = odds > -1e3 ? odds : -1e3;
    });
    const Logistic source(log_odds);
    Lanes weights;
    Lanes& d_logit = out.d_parameter[zero_];
    each_lane([&](Index i) {
      const double of_zero = responses.ends[0][i] - source.softplus[i];
      const double of_count = responses.ends[1][i] + out.value[i];
      const double from_counts = source.sigmoid[i];
      const double structural = source.mirrored_sigmoid[i];
      const double w = responses.y[i] == 0 ? from_counts : 1;
      const double other = responses.y[i] == 0 ? structural : 0;
      const double curvature = w * (out.curvature[i] - other * out.slope[i] * out.slope[i]);
      const double slope = w * out.slope[i];
      out.value[i] = responses.y[i] == 0 ? of_zero : of_count;
      // Where w has underflowed, the counts' derivatives may have overflowed.
      out.curvature[i] = w > 0 ? curvature : 0;
      out.slope[i] = w > 0 ? slope : 0;
      weights[i] = w;
      d_logit[i] = responses.d_shape[i] - other;
    });
    if (responses.parameters > 1) each_lane([&](Index i) { out.d_parameter[0][i] *= weights[i]; });
  }
};

/// The count is conditioned on being positive.
class Hurdle final : public ZeroModified {
 public:
  using ZeroModified::ZeroModified;

  /// With l the counts' loss at 0, a positive count's loss gains log(1 - e^-l).
  void terms(const Responses& responses, const Lanes& f, Terms& out) const override {
    Lanes bounded;
    each_lane([&](Index i) { bounded[i] = f[i] > kLeastLogRate ? f[i] : kLeastLogRate; });
    counts_->terms(responses, bounded, out);
    const Terms none = loss_of_none(responses, bounded);
    Lanes log_kept;
    each_lane([&](Index i) { log_kept[i] = -none.value[i]; });
    simd::expm1(log_kept);
    Lanes odds;
    each_lane([&](Index i) {
      log_kept[i] = -log_kept[i];
      odds[i] = (1 - log_kept[i]) / log_kept[i];
    });
    simd::log(log_kept);

    for (Index i = 0; i < kLanes; ++i) {
      const bool is_zero = responses.y[i] == 0;
      const double pull = odds[i] * none.slope[i];
      out.value[i] = is_zero ? responses.ends[0][i] : responses.ends[1][i] + out.value[i] + log_kept[i];
      out.slope[i] = is_zero ? 0 : out.slope[i] + pull;
      out.curvature[i] = is_zero ? 0 : out.curvature[i] + odds[i] * none.curvature[i] - pull * (none.slope[i] + pull);
      if (zero_ > 0) out.d_parameter[0][i] = is_zero ? 0 : out.d_parameter[0][i] + odds[i] * none.d_parameter[0][i];
      out.d_parameter[zero_][i] = responses.d_shape[i] - (is_zero ? 1 : 0);
    }
  }

  [[nodiscard]] double node_spacing(const Responses& /*responses*/) const override { return 0.3; }

 private:
  [[nodiscard]] double kept_share(double f, double log_k) const override {
    const double log_rate = std::max(f, kLeastLogRate);
    if (family_ == Counts::negative_binomial_1)
      return -std::expm1(-std::exp(log_rate) * (std::exp(log_k) * std::log1p(std::exp(-log_k))));
    return -std::expm1(zero_ > 0 ? -std::exp(log_k) * std::log1p(std::exp(log_rate - log_k)) : -std::exp(log_rate));
  }

  /// -log P(0): e^f, e^f k log(1 + 1 / k), or k softplus(f - log k), to full relative accuracy.
  [[nodiscard]] Terms loss_of_none(const Responses& responses, const Lanes& f) const {
    Terms none;
    if (family_ != Counts::negative_binomial) {
      each_lane([&](Index i) { none.value[i] = f[i] < 100 ? f[i] : 100; });
      simd::exp(none.value);
      for (Index i = 0; family_ == Counts::negative_binomial_1 && i < kLanes; ++i) {
        none.d_parameter[0][i] = none.value[i] * (responses.rate_factor[i] - 1 / (1 + 1 / responses.scale[i]));
        none.value[i] *= responses.rate_factor[i];
      }
      none.slope = none.curvature = none.value;
      return none;
    }
    Lanes u;
    each_lane([&](Index i) { u[i] = f[i] - responses.log_scale[i]; });
    const Logistic at(u);
    each_lane([&](Index i) {
      none.value[i] = responses.scale[i] * at.softplus[i];
      none.slope[i] = responses.scale[i] * at.sigmoid[i];
      none.curvature[i] = none.slope[i] * at.mirrored_sigmoid[i];
      none.d_parameter[0][i] = none.value[i] - none.slope[i];
    });
    return none;
  }
};

}  // namespace

std::unique_ptr<Likelihood> make_zero_inflated(Counts counts, ConstSpan parameters) {
  return std::make_unique<ZeroInflated>(counts, parameters);
}
std::unique_ptr<Likelihood> make_hurdle(Counts counts, ConstSpan parameters) {
  return std::make_unique<Hurdle>(counts, parameters);
}

}  // namespace lgm
