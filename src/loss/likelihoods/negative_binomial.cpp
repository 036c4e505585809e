#include "loss/likelihoods/families.hpp"

namespace lgm {
namespace {

/// Counts with mean e^f and variance mean + mean^2 / k. With u = f - log k the loss is
/// y softplus(-u) + k softplus(u) - log[Gamma(y + k) / (Gamma(k) y!)].
class NegativeBinomial final : public LogLinkLikelihood {
 public:
  explicit NegativeBinomial(double log_k) : LogLinkLikelihood(1, std::exp(-log_k)), log_k_(log_k), k_(std::exp(log_k)) {
    for (std::size_t y = 0; y < small_.size(); ++y) small_[y] = constants_of(static_cast<double>(y));
  }

  void prepare(Responses& responses) const override {
    for (Index i = 0; i < kLanes; ++i) {
      const double y = responses.y[i];
      const Constants found = y < kSmall ? small_[static_cast<std::size_t>(y)] : constants_of(y);
      responses.constant[i] = found.value;
      responses.d_constant[i] = found.d_log_k;
    }
  }

  void terms(const Responses& responses, const Lanes& f, Terms& out) const override {
    Lanes u;
    each_lane([&, log_k = log_k_](Index i) { u[i] = f[i] - log_k; });
    const Logistic at(u);
    each_lane([&, k = k_](Index i) {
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

  [[nodiscard]] Constants constants_of(double y) const {
    const double value =
        y > k_ ? log_gamma(k_) - log_gamma_ratio(y + 1, k_ - 1) : log_gamma(y + 1) - log_gamma_ratio(k_, y);
    return {value, k_ * (digamma(k_) - digamma(y + k_))};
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
