#pragma once

#include "loss/lanes.hpp"

namespace lgm {

/// log Gamma(x) and its two derivatives for x >= 1, by Stirling's series at x + 8.
struct GammaLanes {
  explicit GammaLanes(const Lanes& x) {
    constexpr int kShift = 8;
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
      const double r = u * u;
      value[i] += (w - 0.5) * log_shifted[i] - w + kLogTwoPi / 2 +
                  u * (1.0 / 12 - r * (1.0 / 360 - r * (1.0 / 1260 - r * (1.0 / 1680 - r / 1188))));
      digamma[i] +=
          log_shifted[i] - u / 2 - r * (1.0 / 12 - r * (1.0 / 120 - r * (1.0 / 252 - r * (1.0 / 240 - r / 132))));
      trigamma[i] += u + r / 2 + u * r * (1.0 / 6 - r * (1.0 / 30 - r * (1.0 / 42 - r * (1.0 / 30 - r * 5 / 66))));
    });
  }

  Lanes value;
  Lanes digamma;
  Lanes trigamma;
};

}  // namespace lgm
