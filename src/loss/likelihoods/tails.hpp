// The standard distributions behind probit, ordinal and censored targets.
#pragma once

#include <cmath>
#include "core/types.hpp"
#include "loss/special.hpp"

namespace lgm {

/// Minus the logarithm of a density or of a tail's probability, with its two derivatives.
struct TailTerms {
  double value;
  double slope;
  double curvature;
};

struct NormalTails {
  static TailTerms density(double z) { return {(z * z + kLogTwoPi) / 2, z, 1}; }

  /// With rho = phi(z) / Phi(z), the slope is -rho and the curvature rho (rho + z).
  static TailTerms below(double z) {
    const double log_density = -density(z).value;
    if (z > -8) {
      const double tail = normal_cdf(-std::abs(z));
      const double ratio = std::exp(log_density) / (z > 0 ? 1 - tail : tail);
      return {z > 0 ? -std::log1p(-tail) : -std::log(tail), -ratio, ratio * (ratio + z)};
    }
    // Laplace's continued fraction gives rho + z itself, which would otherwise cancel.
    double excess = 0;
    for (int k = 20; k >= 1; --k) excess = k / (excess - z);
    const double ratio = excess - z;
    return {std::log(ratio) - log_density, -ratio, ratio * excess};
  }

  static TailTerms above(double z) {
    const TailTerms mirrored = below(-z);
    return {mirrored.value, -mirrored.slope, mirrored.curvature};
  }
};

/// The logarithm of an exponential variable: P(Z > z) = exp(-e^z).
struct ExtremeValueTails {
  static TailTerms above(double z) {
    const double t = std::exp(std::min(z, 300.0));
    return {t, t, t};
  }

  static TailTerms density(double z) {
    const double t = above(z).value;
    return {t - z, t - 1, t};
  }

  static TailTerms below(double z) {
    const double t = above(z).value;
    if (z < -12) return {t / 2 - z, t / 2 - 1, t / 2};
    const double ratio = t / std::expm1(t);
    return {t > 1 ? -std::log1p(-std::exp(-t)) : -std::log(-std::expm1(-t)), -ratio, ratio * (ratio + t - 1)};
  }
};

/// -log P(lower < Z <= upper), its slope in each end, and its curvature when both ends move together.
struct IntervalTerms {
  double value;
  double d_lower;
  double d_upper;
  double curvature;
};

/// One end may be infinite. The difference is taken in the smaller tail, where it keeps its digits.
template <class Tails>
IntervalTerms interval_terms(double lower, double upper) {
  const bool is_high = lower + upper > 0;
  TailTerms near = is_high ? Tails::above(lower) : Tails::below(upper);
  double d_far = 0;
  if (std::isfinite(lower + upper)) {
    const TailTerms far = is_high ? Tails::above(upper) : Tails::below(lower);
    if (const double gap = far.value - near.value; gap < 50 && (gap > 0 || near.value < 1e15)) {
      const double odds = 1 / std::expm1(gap);
      d_far = -odds * far.slope;
      near = {near.value - std::log(-std::expm1(-gap)), (1 + odds) * near.slope,
              (1 + odds) * (near.curvature + odds * square(far.slope - near.slope)) - odds * far.curvature};
    }
  }
  return {near.value, is_high ? near.slope : d_far, is_high ? d_far : near.slope, near.curvature};
}

}  // namespace lgm
