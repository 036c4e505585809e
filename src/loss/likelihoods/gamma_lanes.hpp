#pragma once

#include "loss/lanes.hpp"

namespace lgm {

/// Stirling's series, which is accurate from kShift on. These are its terms after the leading ones, in u = 1 / x.
struct StirlingSeries {
  static constexpr int kShift = 8;

  static double of_log_gamma(double u) {
    const double r = u * u;
    return u * (1.0 / 12 - r * (1.0 / 360 - r * (1.0 / 1260 - r * (1.0 / 1680 - r / 1188))));
  }
  /// log x - u / 2 - digamma(x)
  static double of_digamma(double u) {
    const double r = u * u;
    return r * (1.0 / 12 - r * (1.0 / 120 - r * (1.0 / 252 - r * (1.0 / 240 - r / 132))));
  }
  /// trigamma(x) - u - u^2 / 2
  static double of_trigamma(double u) {
    const double r = u * u;
    return u * r * (1.0 / 6 - r * (1.0 / 30 - r * (1.0 / 42 - r * (1.0 / 30 - r * 5 / 66))));
  }
};

/// log Gamma(x) and its two derivatives for x >= 1, by Stirling's series at x + 8.
struct GammaLanes {
  explicit GammaLanes(const Lanes& x) {
    constexpr int kShift = StirlingSeries::kShift;
    Lanes log_shifted;
    each_lane([&](Index i) {
      value[i] = 1;
      digamma[i] = trigamma[i] = 0;
      log_shifted[i] = x[i] + kShift;
    });
    for (int k = 0; k < kShift; ++k) {
      each_lane([&, k](Index i) {
        const double inverse = 1 / (x[i] + k);
        value[i] *= inverse;
        digamma[i] -= inverse;
        trigamma[i] += inverse * inverse;
      });
    }
    simd::log(value);
    simd::log(log_shifted);
    each_lane([&](Index i) {
      const double w = x[i] + kShift;
      const double u = 1 / w;
      value[i] += (w - 0.5) * log_shifted[i] - w + kLogTwoPi / 2 + StirlingSeries::of_log_gamma(u);
      digamma[i] += log_shifted[i] - u / 2 - StirlingSeries::of_digamma(u);
      trigamma[i] += u + u * u / 2 + StirlingSeries::of_trigamma(u);
    });
  }

  Lanes value;
  Lanes digamma;
  Lanes trigamma;
};

/// log[a (a + 1) ... (a + count - 1)], and its two derivatives in log a. Stirling's series at the two ends are
/// subtracted term by term, since the difference of two GammaLanes would lose its digits where a is large.
struct RisingLanes {
  RisingLanes(const Lanes& log_a, const Lanes& count) {
    constexpr int kShift = StirlingSeries::kShift + 1;
    Lanes a = log_a;
    simd::exp(a);
    // The factor a is left out until the end, because it may underflow. The others are b ... (b + n - 1), for b = a
    // + 1.
    Lanes n;
    Lanes log_ratio;
    Lanes log_end;
    each_lane([&](Index i) {
      n[i] = count[i] > 1 ? count[i] - 1 : 0;
      value[i] = 1;
      slope[i] = curvature[i] = 0;
      log_ratio[i] = n[i] / (a[i] + kShift);
      log_end[i] = a[i] + kShift + n[i];
    });
    for (int k = 1; k < kShift; ++k) {
      each_lane([&, k](Index i) {
        const double near = 1 / (a[i] + k);
        const double far = 1 / (a[i] + k + n[i]);
        const double gap = n[i] * near * far;
        value[i] *= (a[i] + k) * far;
        slope[i] += gap;
        curvature[i] -= gap * (near + far);
      });
    }
    simd::log(value);
    simd::log1p(log_ratio);
    simd::log(log_end);
    each_lane([&](Index i) {
      using Series = StirlingSeries;
      const double w = a[i] + kShift;
      const double u = 1 / w;
      const double v = 1 / (w + n[i]);
      const double gap = n[i] * u * v;
      const double sum = value[i] + (w - 0.5) * log_ratio[i] + n[i] * (log_end[i] - 1) +
                         (Series::of_log_gamma(v) - Series::of_log_gamma(u));
      const double first = slope[i] + log_ratio[i] + gap / 2 + (Series::of_digamma(u) - Series::of_digamma(v));
      const double second = curvature[i] - gap * (1 + (u + v) / 2) + (Series::of_trigamma(v) - Series::of_trigamma(u));
      const double counts = count[i] > 0 ? 1 : 0;
      value[i] = counts * (log_a[i] + sum);
      slope[i] = counts * (1 + a[i] * first);
      curvature[i] = counts * a[i] * (first + a[i] * second);
    });
  }

  Lanes value;
  Lanes slope;
  Lanes curvature;
};

}  // namespace lgm
