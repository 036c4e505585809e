#include "loss/likelihoods/families.hpp"

namespace lgm {
namespace {

struct CountConstants {
  double anchor;
  double constant;
};

CountConstants constants_of(double y) {
  if (y == 0) return {0, 1};
  const double log_y = std::log(y);
  return {log_y, (kLogTwoPi + log_y) / 2 + stirling_error(y)};  // y - y log y + log y!
}

/// p(y | f) = exp(y f - e^f) / y!. With c = max(y, 1) and u = f - log c the loss is c (e^u - 1) - y u + constant,
/// which keeps its digits for counts of any size.
class Poisson final : public LogLinkLikelihood {
 public:
  Poisson() : LogLinkLikelihood(1, 0) {}

  void prepare(Responses& responses) const override {
    static const auto kSmall = [] {
      std::array<CountConstants, 256> table{};
      for (std::size_t y = 0; y < table.size(); ++y) table[y] = constants_of(static_cast<double>(y));
      return table;
    }();
    for (Index i = 0; i < kLanes; ++i) {
      const double y = responses.y[i];
      const CountConstants found = y < kSmall.size() ? kSmall[static_cast<std::size_t>(y)] : constants_of(y);
      responses.anchor[i] = found.anchor;
      responses.constant[i] = found.constant;
    }
  }

  void terms(const Responses& responses, const Lanes& f, Terms& out) const override {
    static constexpr Lanes kCertain{};
    gibbs(responses, f, kCertain, out);
  }

  /// E e^f = exp(mean + variance / 2). Overflow gives infinity, and the optimiser shortens its step.
  void gibbs(const Responses& responses, const Lanes& mean, const Lanes& variance, Terms& out) const override {
    Lanes growth;
    each_lane([&](Index i) { growth[i] = mean[i] - responses.anchor[i] + variance[i] / 2; });
    simd::expm1(growth);
    each_lane([&](Index i) {
      const double y = responses.y[i];
      const double size = y > 1 ? y : 1;
      out.value[i] = size * growth[i] - y * (mean[i] - responses.anchor[i]) + responses.constant[i];
      out.slope[i] = size * growth[i] + (size - y);
      out.curvature[i] = size * (1 + growth[i]);
      out.d_variance[i] = out.curvature[i] / 2;
    });
  }

  [[nodiscard]] double growth(const Responses& /*responses*/) const override { return 1; }
  [[nodiscard]] Form form(const Responses& /*responses*/) const override { return Form::exponential; }
  [[nodiscard]] double cdf(double y, double f, double /*trials*/) const override {
    return gamma_upper(y + 1, std::exp(f));
  }
};

}  // namespace

std::unique_ptr<Likelihood> make_poisson(ConstSpan /*log_parameters*/) { return std::make_unique<Poisson>(); }

}  // namespace lgm
