#include "loss/likelihoods/families.hpp"
#include "loss/likelihoods/tails.hpp"

namespace lgm {
namespace {

/// P(Y <= j) = F(cut_j - f). The cut above the lowest used class is 0, since f has an intercept, and the parameters
/// are the logarithms of the gaps between the cuts. A row's `d_parameter` holds its slopes in the cuts below and above
/// its class.
class Ordinal final : public Likelihood {
 public:
  Ordinal(ConstSpan log_gaps, bool is_probit, UsedClasses used)
      : is_probit_(is_probit), used_(used), cuts_{-kInfinity, 0} {
    for (const double each : log_gaps) cuts_.push_back(cuts_.back() + std::exp(each));
    cuts_.push_back(kInfinity);
    const double origin = cuts_[used.lowest + 1];
    for (double& cut : cuts_) cut -= origin;
  }

  void prepare(Responses& responses) const override {
    for (Index i = 0; i < kLanes; ++i) {
      const auto y = static_cast<std::size_t>(responses.y[i]);
      responses.ends[0][i] = cuts_[y];
      responses.ends[1][i] = cuts_[y + 1];
      responses.d_constant[i] = 1 / std::expm1(cuts_[y + 1] - cuts_[y]);
    }
    responses.constant = responses.d_constant;
    simd::log1p(responses.constant);
  }

  void terms(const Responses& responses, const Lanes& f, Terms& out) const override {
    if (!is_probit_) return logit_terms(responses, f, out);
    for (Index i = 0; i < kLanes; ++i) {
      const IntervalTerms at = interval_terms<NormalTails>(responses.ends[0][i] - f[i], responses.ends[1][i] - f[i]);
      out.value[i] = at.value;
      out.slope[i] = -at.d_lower - at.d_upper;
      out.curvature[i] = at.curvature;
      out.d_parameter[0][i] = at.d_lower;
      out.d_parameter[1][i] = at.d_upper;
    }
  }

  void add_gradient(const Responses& responses, const Terms& terms, const Lanes& weights, Index count, Span gradient,
                    Index stride) const override {
    for (Index i = 0; stride > 0 && i < count; ++i) {
      const auto y = static_cast<Index>(responses.y[i]);
      for (Index j = 2; j <= std::min(y + 1, last_class()); ++j) {
        const double above = (j <= y ? terms.d_parameter[0][i] : 0) + (y < last_class() ? terms.d_parameter[1][i] : 0);
        gradient[i * stride + j - 2] += weights[i] * above * (cuts_[j] - cuts_[j - 1]);
      }
    }
    if (stride > 0) return;
    std::vector<double> in_cuts(cuts_.size());
    for (Index i = 0; i < count; ++i) {
      const auto y = static_cast<std::size_t>(responses.y[i]);
      in_cuts[y] += weights[i] * terms.d_parameter[0][i];
      in_cuts[y + 1] += weights[i] * terms.d_parameter[1][i];
    }
    double above = 0;
    for (Index j = last_class(); j >= 2; --j) gradient[j - 2] += (above += in_cuts[j]) * (cuts_[j] - cuts_[j - 1]);
  }

  [[nodiscard]] double node_spacing(const Responses& /*responses*/) const override { return is_probit_ ? 0.5 : 0.6; }

  /// The moments of the class's number.
  void moments(const Responses& /*responses*/, const Lanes& mean, const Lanes& variance, Lanes& y_mean,
               Lanes& y_variance) const override {
    const auto given_f = [&](const Lanes& f, Terms& at) {
      for (Index i = 0; i < kLanes; ++i) {
        at.value[i] = at.slope[i] = 0;
        for (Index j = 1; j <= last_class(); ++j) {
          const double at_least = distribution(f[i] - cuts_[j]);
          at.value[i] += at_least;
          at.slope[i] += static_cast<double>(2 * j - 1) * at_least;
        }
      }
    };
    averaged_moments(given_f, {0.5}, mean, variance, y_mean, y_variance);
  }

  [[nodiscard]] double cdf(double y, double f, double /*trials*/) const override {
    return y >= static_cast<double>(last_class()) ? 1 : distribution(cuts_[static_cast<std::size_t>(y) + 1] - f);
  }

  /// This is exact only at the cuts, and only if they are evenly spaced.
  [[nodiscard]] double link(double mean) const override {
    const Index gaps = used_.highest - used_.lowest - 1;
    return (mean - static_cast<double>(used_.lowest) - 0.5) *
           (gaps > 0 ? cuts_[used_.highest] / static_cast<double>(gaps) : 4);
  }

 private:
  [[nodiscard]] Index last_class() const { return std::ssize(cuts_) - 2; }
  [[nodiscard]] double distribution(double z) const { return is_probit_ ? normal_cdf(z) : 1 / (1 + std::exp(-z)); }

  /// Between the cuts a and b, the loss is softplus(a - f) + softplus(f - b) - log(1 - e^(a - b)).
  static void logit_terms(const Responses& responses, const Lanes& f, Terms& out) {
    constexpr double kBeyondReach = -1e3;
    Lanes under;
    Lanes over;
    each_lane([&](Index i) {
      under[i] = responses.ends[0][i] - f[i] > kBeyondReach ? responses.ends[0][i] - f[i] : kBeyondReach;
      over[i] = f[i] - responses.ends[1][i] > kBeyondReach ? f[i] - responses.ends[1][i] : kBeyondReach;
    });
    const Logistic low(under);
    const Logistic high(over);
    each_lane([&](Index i) {
      out.value[i] = low.softplus[i] + high.softplus[i] + responses.constant[i];
      out.slope[i] = high.sigmoid[i] - low.sigmoid[i];
      out.curvature[i] = low.sigmoid[i] * low.mirrored_sigmoid[i] + high.sigmoid[i] * high.mirrored_sigmoid[i];
      out.d_parameter[0][i] = low.sigmoid[i] + responses.d_constant[i];
      out.d_parameter[1][i] = -high.sigmoid[i] - responses.d_constant[i];
    });
  }

  bool is_probit_;
  UsedClasses used_;
  std::vector<double> cuts_;
};

}  // namespace

std::unique_ptr<Likelihood> make_ordinal_among(const LikelihoodKind& kind, ConstSpan log_gaps, UsedClasses used) {
  return std::make_unique<Ordinal>(log_gaps, kind.name == "ordinal-probit", used);
}
std::unique_ptr<Likelihood> make_ordinal(ConstSpan parameters) {
  return std::make_unique<Ordinal>(parameters, false, UsedClasses{0, std::ssize(parameters) + 1});
}
std::unique_ptr<Likelihood> make_ordinal_probit(ConstSpan parameters) {
  return std::make_unique<Ordinal>(parameters, true, UsedClasses{0, std::ssize(parameters) + 1});
}

}  // namespace lgm
