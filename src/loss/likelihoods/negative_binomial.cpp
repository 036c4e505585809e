#include "loss/likelihoods/families.hpp"
#include "loss/likelihoods/gamma_lanes.hpp"

namespace lgm {
namespace {

/// Counts with mean e^f and variance mean + mean^2 / k. With u = f - log k the loss is
/// y softplus(-u) + k softplus(u) - log[Gamma(y + k) / (Gamma(k) y!)].
class NegativeBinomial final : public LogLinkLikelihood {
 public:
  explicit NegativeBinomial(double log_k) : LogLinkLikelihood(1, std::exp(-log_k)), log_k_(log_k), k_(std::exp(log_k)) {
    for (std::size_t y = 0; y < small_.size(); ++y) small_[y] = constants_of(static_cast<double>(y), k_);
  }

  void prepare(Responses& responses) const override {
    responses.set_scale(log_k_, 14);
    if (responses.shifts[0]) return prepare_by_row(responses);
    for (Index i = 0; i < kLanes; ++i) {
      const double y = responses.y[i];
      const Constants found = y < kSmall ? small_[static_cast<std::size_t>(y)] : constants_of(y, responses.scale[i]);
      responses.constant[i] = found.value;
      responses.d_constant[i] = found.d_log_k;
    }
  }

  void terms(const Responses& responses, const Lanes& f, Terms& out) const override {
    Lanes u;
    each_lane([&](Index i) { u[i] = f[i] - responses.log_scale[i]; });
    const Logistic at(u);
    each_lane([&](Index i) {
      const double k = responses.scale[i];
      const double y = responses.y[i];
      out.value[i] = y * at.mirrored_softplus[i] + k * at.softplus[i] + responses.constant[i];
      out.slope[i] = k * at.sigmoid[i] - y * at.mirrored_sigmoid[i];
      out.curvature[i] = (y + k) * at.sigmoid[i] * at.mirrored_sigmoid[i];
      out.d_parameter[0][i] = k * at.softplus[i] - out.slope[i] + responses.d_constant[i];
    });
  }

  [[nodiscard]] double cdf(double y, double f, double /*trials*/) const override {
    return beta_lower(k_, y + 1, k_ / (k_ + std::exp(f)));
  }

 private:
  static constexpr std::size_t kSmall = 128;
  struct Constants {
    double value;
    double d_log_k;
  };

  static Constants constants_of(double y, double k) {
    const double value =
        y > k ? log_gamma(k) - log_gamma_ratio(y + 1, k - 1) : log_gamma(y + 1) - log_gamma_ratio(k, y);
    return {value, k * (digamma(k) - digamma(y + k))};
  }

  /// A quadrature asks for these at each node. It uses Gamma(k) = Gamma(k + 1) / k, and a count of 0 has no constant.
  static void prepare_by_row(Responses& responses) {
    const auto gamma_of = [](auto argument) {
      Lanes x;
      each_lane([&](Index i) { x[i] = argument(i); });
      return GammaLanes(x);
    };
    const GammaLanes of_y = gamma_of([&](Index i) { return responses.y[i] + 1; });
    const GammaLanes of_k = gamma_of([&](Index i) { return responses.scale[i] + 1; });
    const GammaLanes of_sum =
        gamma_of([&](Index i) { return responses.scale[i] + (responses.y[i] > 0 ? responses.y[i] : 1); });
    each_lane([&](Index i) {
      const double counts = responses.y[i] > 0 ? 1 : 0;
      responses.constant[i] = counts * (of_y.value[i] + of_k.value[i] - of_sum.value[i] - responses.log_scale[i]);
      responses.d_constant[i] = counts * (responses.scale[i] * (of_k.digamma[i] - of_sum.digamma[i]) - 1);
    });
  }

  double log_k_;
  double k_;
  std::array<Constants, kSmall> small_{};
};

}  // namespace

std::unique_ptr<Likelihood> make_negative_binomial(ConstSpan log_parameters) {
  return std::make_unique<NegativeBinomial>(log_parameters[0]);
}

}  // namespace lgm
