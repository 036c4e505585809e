#include "loss/likelihoods/families.hpp"

namespace lgm {
namespace {

/// Amounts with the mean e^f and the variance mean^p / k, for 1 < p < 2: a Poisson number of gamma variables. The loss
/// is k (e^(2-p)f / (2 - p) + y e^(1-p)f / (p - 1)) + a constant, which is the series of Dunn and Smyth (2005).
class Tweedie final : public Likelihood {
 public:
  Tweedie(double log_k, double logit_power)
      : log_k_(log_k),
        above_one_(1 / (1 + std::exp(-logit_power))),
        below_two_(1 - above_one_),
        shape_(below_two_ / above_one_) {
    for (std::size_t j = 1; j < small_.size(); ++j) small_[j] = coefficient(static_cast<double>(j));
  }

  void prepare(Responses& responses) const override {
    responses.set_scale(log_k_, 30);
    for (Index i = 0; i < kLanes; ++i) {
      responses.constant[i] = responses.d_constant[i] = responses.d_shape[i] = 0;
      if (responses.y[i] > 0) sum_series(responses, i);
    }
  }

  void terms(const Responses& responses, const Lanes& f, Terms& out) const override {
    gibbs(responses, f, Lanes{}, out);
  }

  void gibbs(const Responses& responses, const Lanes& mean, const Lanes& variance, Terms& out) const override {
    const double r = below_two_;
    const double s = above_one_;
    Lanes rising;
    Lanes falling;
    each_lane([&, r, s](Index i) {
      rising[i] = responses.log_scale[i] + r * (mean[i] + r * variance[i] / 2);
      falling[i] = responses.y[i] > 0 ? responses.log_scale[i] + s * (s * variance[i] / 2 - mean[i]) : 0;
    });
    simd::exp(rising);
    simd::exp(falling);
    each_lane([&, r, s](Index i) {
      const double a = rising[i];
      const double b = responses.y[i] * falling[i];
      out.value[i] = a / r + b / s + responses.constant[i];
      out.slope[i] = a - b;
      out.curvature[i] = r * a + s * b;
      out.d_variance[i] = out.curvature[i] / 2;
      out.d_parameter[0][i] = a / r + b / s + responses.d_constant[i];
      out.d_parameter[1][i] = s * a * (1 / r - mean[i] - r * variance[i]) -
                              r * b * (1 / s + mean[i] - s * variance[i]) + r * s * responses.d_shape[i];
    });
  }

  [[nodiscard]] double node_spacing(const Responses& /*responses*/) const override { return 0.35; }
  [[nodiscard]] double growth(const Responses& /*responses*/) const override { return 1; }

  void moments(const Responses& responses, const Lanes& mean, const Lanes& variance, Lanes& y_mean,
               Lanes& y_variance) const override {
    const double p = 1 + above_one_;
    for (Index i = 0; i < kLanes; ++i) {
      y_mean[i] = std::exp(mean[i] + variance[i] / 2);
      y_variance[i] = std::exp(p * (mean[i] + p * variance[i] / 2)) / responses.scale[i] +
                      square(y_mean[i]) * std::expm1(variance[i]);
    }
  }

  [[nodiscard]] double cdf(double y, double f, double /*trials*/) const override {
    const double rate = std::exp(log_k_ + below_two_ * f) / below_two_;
    const double x = y * std::exp(log_k_ - above_one_ * f) / above_one_;
    if (y == 0 || !std::isfinite(rate)) return std::exp(-rate);
    const double reach = 7 * std::sqrt(rate) + 10;
    const double first = std::max(1.0, std::floor(rate - reach));
    const double stride = stride_near(first);
    double sum = std::exp(-rate);
    for (Index step = 0; step <= static_cast<Index>(2 * reach / stride); ++step) {
      const double j = first + static_cast<double>(step) * stride;
      const double log_chance = j * std::log(rate) - rate - log_gamma(j + 1);
      if (log_chance > -30) sum += stride * std::exp(log_chance) * gamma_lower(j * shape_, x);
    }
    return sum;
  }

  [[nodiscard]] double link(double mean) const override { return std::log(mean); }

 private:
  struct Coefficient {
    double value;  ///< log(j! Gamma(j shape))
    double d_shape;
  };

  [[nodiscard]] Coefficient coefficient(double j) const {
    return {log_gamma(j + 1) + log_gamma(j * shape_), j * digamma(j * shape_)};
  }

  /// The terms vary smoothly over about sqrt(j / (1 + shape)), so of many terms only some are needed.
  [[nodiscard]] double stride_near(double j) const {
    return std::max(1.0, std::floor(std::sqrt(j / (1 + shape_)) / 2));
  }

  /// The density has the factor W / y, with W the sum over j >= 1 of e^jz / (j! Gamma(j shape)).
  void sum_series(Responses& responses, Index i) const {
    const double log_y = std::log(responses.y[i]);
    const double log_ratio = log_y + responses.log_scale[i] - std::log(above_one_);
    const double z = shape_ * log_ratio + responses.log_scale[i] - std::log(below_two_);
    const double peak =
        std::clamp(std::round(std::exp(below_two_ * log_y) * responses.scale[i] / below_two_), 1.0, 1e12);
    const double stride = stride_near(peak);
    const double top = peak * z - coefficient_of(peak).value;
    double mass = 0;
    double count = 0;
    double d_shape = 0;
    const auto add = [&](double j) {
      const Coefficient at = coefficient_of(j);
      const double term = std::exp(j * z - at.value - top);
      mass += term;
      count += term * j;
      d_shape += term * at.d_shape;
      return term > 1e-17 * mass;
    };
    constexpr Index kMostTerms = 1000;
    for (Index k = 0; k < kMostTerms && add(peak + static_cast<double>(k) * stride);) ++k;
    for (Index k = 1;
         k < kMostTerms && peak > static_cast<double>(k) * stride && add(peak - static_cast<double>(k) * stride);)
      ++k;
    const double shape_slope = -1 / square(above_one_);
    const double z_slope = shape_slope * log_ratio + 1 / below_two_ - shape_ / above_one_;
    responses.constant[i] = log_y - top - std::log(stride * mass);
    responses.d_constant[i] = -(1 + shape_) * count / mass;
    responses.d_shape[i] = (shape_slope * d_shape - z_slope * count) / mass;
  }

  [[nodiscard]] Coefficient coefficient_of(double j) const {
    return j < static_cast<double>(small_.size()) ? small_[static_cast<std::size_t>(j)] : coefficient(j);
  }

  double log_k_;
  double above_one_;  ///< p - 1
  double below_two_;  ///< 2 - p
  double shape_;      ///< Of each gamma variable.
  std::array<Coefficient, 128> small_{};
};

}  // namespace

std::unique_ptr<Likelihood> make_tweedie(ConstSpan parameters) {
  return std::make_unique<Tweedie>(parameters[0], parameters[1]);
}

}  // namespace lgm
