#include "risk/pac_bayes.hpp"

#include <cmath>

#include "loss/special.hpp"

namespace lgm {
namespace {

double bernoulli_kl(double p, double r) {
  const auto part = [](double x, double y) { return x > 0 ? x * std::log(x / y) : 0; };
  return part(p, r) + part(1 - p, 1 - r);
}

double margin_number(Index k) { return std::ldexp(1.0, -static_cast<int>(k / std::ssize(MarginLosses::kRatios))); }
double ratio_number(Index k) { return MarginLosses::kRatios[k % MarginLosses::kRatios.size()]; }

}  // namespace

double PacBayes::budget(double kl) const { return (kl + price + std::log(2 * std::sqrt(rows) / delta)) / rows; }

double PacBayes::bound(double gibbs, double kl, double width) const {
  const double observed = std::clamp(gibbs / width, 0.0, 1.0);
  double low = observed;
  double high = 1;  // The upper end is returned, so that rounding errs on the safe side.
  for (int step = 0; step < 100; ++step) {
    const double middle = (low + high) / 2;
    (bernoulli_kl(observed, middle) > budget(kl) ? high : low) = middle;
  }
  return width * high;
}

void MarginLosses::add_row(double signed_mean, double feature_norm, Span sums) {
  constexpr double kCertain = 9;  // Phi(-9) is 1e-19.
  const double slack = feature_norm > 0 ? signed_mean / feature_norm : (signed_mean > 0 ? kInfinity : -kInfinity);
  for (Index k = 0; k < kCount; ++k) {
    const double z = ratio_number(k) * (1 - slack / margin_number(k));
    sums[k] += z > kCertain ? 1 : (z < -kCertain ? 0 : normal_cdf(z));
  }
}

PacBayes MarginLosses::with_margins_paid(PacBayes inequality) {
  inequality.price += std::log(kMargins);
  return inequality;
}

MarginLosses::Best MarginLosses::best(PacBayes inequality, const Vector& mean, ConstSpan sums) {
  inequality = with_margins_paid(inequality);
  Best best{.bound = kInfinity};
  for (Index k = 0; k < kCount; ++k) {
    const double variance = square(margin_number(k) / ratio_number(k));
    const double kl = (mean.squaredNorm() + static_cast<double>(mean.size()) * (variance - 1 - std::log(variance))) / 2;
    const double gibbs = sums[k] / inequality.rows;
    const double bound = inequality.bound(gibbs, kl, 1) / normal_cdf(ratio_number(k));
    if (bound < best.bound) best = {bound, margin_number(k), ratio_number(k), gibbs, kl};
  }
  best.bound = std::min(best.bound, 1.0);
  return best;
}

}  // namespace lgm
