// Losses are computed for 64 rows at a time, one to a lane, so every loop is a vector loop and nothing is allocated.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "core/simd.hpp"

namespace lgm {

inline constexpr Index kLanes = 64;
inline constexpr Index kMostParameters = 3;  ///< Of those on which one row's loss depends.
inline constexpr Index kMostShifts = 2;      ///< Only so many of the first parameters can differ between rows.

struct alignas(64) Lanes : std::array<double, kLanes> {
  /// Up to kLanes values. Spare lanes repeat the last one, so they never force a finer quadrature rule.
  void load(const double* values, Index count) {
    std::fill(std::copy_n(values, count, begin()), end(), values[count - 1]);
  }
  [[nodiscard]] double largest() const { return *std::max_element(begin(), end()); }
  [[nodiscard]] double least() const { return *std::min_element(begin(), end()); }
};

template <class Body>
void each_lane(Body body) {
  simd::dispatch([body] {
#pragma omp simd
    for (Index i = 0; i < kLanes; ++i) body(i);
  });
}

template <class Test>
bool any_lane(Test test) {
  Index found = 0;
  simd::dispatch([test, &found] {
    Index count = 0;
    for (Index i = 0; i < kLanes; ++i) count += test(i) ? 1 : 0;
    found = count;
  });
  return found > 0;
}

/// The targets, and what a likelihood works out from them once for all the nodes of a quadrature.
struct Responses {
  Lanes y;
  Lanes trials;  ///< 1 unless `binomial`.
  bool binomial = false;
  Index parameters = 0;  ///< How many derivatives in the likelihood's parameters are wanted: all or none.

  /// Whether an expectation may be off by 1e-4 at a large variance, for about a third of the nodes.
  bool is_coarse = false;

  /// Whether the targets are prepared already, and only the shift of a second part, such as the zeros', has changed.
  bool has_same_counts = false;

  // If any row is censored, each row's target lies between these two, which are equal where it was observed.
  bool is_censored = false;
  Lanes lower;
  Lanes upper;
  /// What each row adds to a parameter, on the unbounded scale on which that is learned.
  std::array<std::optional<Lanes>, kMostShifts> shifts;

  Lanes anchor;      ///< For a continuous or count target, the f near which p(y | f) peaks.
  Lanes constant;    ///< The part of the loss that is free of f.
  Lanes d_constant;  ///< Its derivative in the dispersion.
  Lanes d_shape;     ///< Its derivative in a second parameter.
  Lanes scale;       ///< Each row's noise or dispersion, which is the first parameter.
  Lanes log_scale;
  Lanes rate_factor;          ///< For a loss with a term in e^f, that term's factor.
  std::array<Lanes, 2> ends;  ///< The interval of the target, on the scale of f.

  /// Sets `scale` and `log_scale`. The limits keep a shifted one within what the arithmetic can bear.
  void set_scale(double logarithm, double largest_logarithm = 60) {
    log_scale.fill(logarithm);
    if (!shifts[0]) return scale.fill(std::exp(logarithm));
    for (Index i = 0; i < kLanes; ++i) log_scale[i] = std::clamp(logarithm + (*shifts[0])[i], -60.0, largest_logarithm);
    scale = log_scale;
    simd::exp(scale);
  }
};

/// A loss and its derivatives in the mean of f, in the variance of f and in the likelihood's unbounded parameters.
struct Terms {
  Lanes value;
  Lanes slope;
  Lanes curvature;
  Lanes d_variance;  ///< Set by the expectations, not by a likelihood.
  std::array<Lanes, kMostParameters> d_parameter;
};

/// softplus(x) = log(1 + e^x) and sigmoid(x), for x and for -x, each to full relative accuracy.
struct Logistic {
  explicit Logistic(const Lanes& x) {
    Lanes small;
    each_lane([&](Index i) { small[i] = -std::abs(x[i]); });
    simd::exp(small);
    Lanes gap = small;
    simd::log1p(gap);
    each_lane([&](Index i) {
      const double larger = 1 / (1 + small[i]);
      const double smaller = small[i] * larger;
      sigmoid[i] = x[i] > 0 ? larger : smaller;
      mirrored_sigmoid[i] = x[i] > 0 ? smaller : larger;
      softplus[i] = gap[i] + (x[i] > 0 ? x[i] : 0);
      mirrored_softplus[i] = gap[i] + (x[i] > 0 ? 0 : -x[i]);
    });
  }

  Lanes softplus;
  Lanes mirrored_softplus;
  Lanes sigmoid;
  Lanes mirrored_sigmoid;
};

}  // namespace lgm
