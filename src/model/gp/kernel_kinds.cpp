#include "model/gp/kernel_kinds.hpp"

#include <algorithm>
#include <cmath>

#include "core/simd.hpp"

namespace lgm {
namespace {

/// Stops a kernel at e^-200, so that no product of kernels is subnormal, which is slow.
constexpr double kLargestDecay = 200;

/// exp(-r^2 / 2)
void rbf(Span value, Span slope) {
  double* k = value.data();
  simd::each(std::ssize(value), [k](Index i) { k[i] = k[i] > 2 * kLargestDecay ? -kLargestDecay : -k[i] / 2; });
  simd::exp(value);
  std::ranges::copy(value, slope.begin());
}

/// With x = sqrt(order) r: k = polynomial(x) e^-x, and the slope is factor(x) e^-x.
template <class Polynomial, class Factor>
void matern(double order, Span value, Span slope, Polynomial polynomial, Factor factor) {
  double* k = value.data();
  double* decay = slope.data();
  simd::each(std::ssize(value), [=](Index i) {
    const double x = std::sqrt(order * k[i]);
    k[i] = x > kLargestDecay ? kLargestDecay : x;
    decay[i] = -k[i];
  });
  simd::exp(slope);
  simd::each(std::ssize(value), [=](Index i) {
    const double x = k[i];
    k[i] = polynomial(x) * decay[i];
    decay[i] *= factor(x);
  });
}

void matern12(Span value, Span slope) {
  // It has a corner at r = 0, where the slope is taken as 0.
  matern(
      1, value, slope, [](double /*x*/) { return 1.0; }, [](double x) { return x > 1e-9 ? 1 / x : 0; });
}

void matern32(Span value, Span slope) {
  matern(
      3, value, slope, [](double x) { return 1 + x; }, [](double /*x*/) { return 3.0; });
}

void matern52(Span value, Span slope) {
  matern(
      5, value, slope, [](double x) { return 1 + x + x * x * (1.0 / 3); }, [](double x) { return 5.0 / 3 * (1 + x); });
}

}  // namespace

const std::vector<KernelKind>& kernel_kinds() {
  static const std::vector<KernelKind> kKinds{
      {"rbf", Embedding::scaled, rbf},           {"matern12", Embedding::scaled, matern12},
      {"matern32", Embedding::scaled, matern32}, {"matern52", Embedding::scaled, matern52},
      {"periodic", Embedding::circular, rbf},  // exp(-2 sin^2(pi (x - x') / period) / lengthscale^2)
      {"linear", Embedding::scaled, nullptr},
  };
  return kKinds;
}

}  // namespace lgm
