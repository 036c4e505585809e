#include "model/gp/kernel_kinds.hpp"

#include <algorithm>
#include <cmath>

#include "core/decay.hpp"
#include "core/simd.hpp"

namespace lgm {
namespace {

/// A kernel's decay is clamped at e^-200 in double, so that no product of kernels is subnormal, which is slow.
template <class Real>
constexpr Real kLargestDecay = std::is_same_v<Real, double> ? 200 : 80;

/// With x = exponent(r^2): k = polynomial(x) e^-x, and the slope is factor(x) e^-x.
template <class Shape, class Real>
void decaying(Real variance, std::span<Real> value, std::span<Real> slope) {
  simd::each(std::ssize(value), [variance, k = value.data(), out = slope.data()](Index i) {
    const Real exponent = Shape::exponent(k[i]);
    const Real x = exponent > kLargestDecay<Real> ? kLargestDecay<Real> : exponent;
    const Real scaled = variance * decay(x);
    k[i] = Shape::polynomial(x) * scaled;
    out[i] = Shape::factor(x) * scaled;
  });
}

struct Rbf {
  static auto exponent(auto r2) { return r2 / 2; }
  static int polynomial(auto /*x*/) { return 1; }
  static int factor(auto /*x*/) { return 1; }
};

struct Matern12 {
  static auto exponent(auto r2) { return std::sqrt(r2); }
  static int polynomial(auto /*x*/) { return 1; }
  /// The kernel has a corner at r = 0, where the slope is taken as 0.
  static auto factor(auto x) { return x > 1e-9F ? 1 / x : 0; }
};

struct Matern32 {
  static auto exponent(auto r2) { return std::sqrt(3 * r2); }
  static auto polynomial(auto x) { return 1 + x; }
  static int factor(auto /*x*/) { return 3; }
};

struct Matern52 {
  static auto exponent(auto r2) { return std::sqrt(5 * r2); }
  static auto polynomial(auto x) { return 1 + x + x * x * (decltype(x){1} / 3); }
  static auto factor(auto x) { return decltype(x){5} / 3 * (1 + x); }
};

template <class Shape>
KernelKind stationary(const char* name, Embedding embedding = Embedding::scaled) {
  return {name, embedding, {decaying<Shape, double>, decaying<Shape, float>}};
}

}  // namespace

const std::vector<KernelKind>& kernel_kinds() {
  static const std::vector<KernelKind> kKinds{
      stationary<Rbf>("rbf"),
      stationary<Matern12>("matern12"),
      stationary<Matern32>("matern32"),
      stationary<Matern52>("matern52"),
      stationary<Rbf>("periodic", Embedding::circular),  // exp(-2 sin^2(pi (x - x') / period) / lengthscale^2)
      {"linear", Embedding::scaled, {}},
  };
  return kKinds;
}

}  // namespace lgm
