#include "optimize/quasi_newton.hpp"

#include <algorithm>
#include "core/simd.hpp"

namespace lgm {
namespace {

constexpr Index kFewestPairs = 5;
constexpr Index kMostPairs = 20;
constexpr Index kMostPairEntries = 25'000'000;  // Two vectors of so many doubles take 400 MB.
constexpr double kLeastPairCurvature = 1e-12;   // Relative to the terms of the dot product.
constexpr double kTrustedScales = 2;
constexpr double kArmijoShare = 1e-4;  // Of the decrease that the slope promises.
constexpr double kLeastShrink = 0.1;
constexpr double kMostShrink = 0.5;

Index capacity(Index variables) { return std::clamp(kMostPairEntries / variables, kFewestPairs, kMostPairs); }

std::string slot(const char* kind, Index number, Index variables) {
  return kind + std::to_string(number % capacity(variables));
}

}  // namespace

void CurvaturePairs::add(const Vector& change, const Vector& gradient_change) {
  if (!(change.dot(gradient_change) > kLeastPairCurvature * change.cwiseProduct(gradient_change).cwiseAbs().sum()))
    return;
  pairs_.set_vector(slot("change_", count(), change.size()), change);
  pairs_.set_vector(slot("gradient_change_", count(), change.size()), gradient_change);
  pairs_.set("count", count() + 1);
}

Vector CurvaturePairs::direction(Vector gradient, const std::function<Vector(const Vector&)>& precondition) const {
  const Index size = gradient.size();
  const Index kept = std::min(count(), capacity(size));
  const auto change = [&](Index age) { return pairs_.vector(slot("change_", count() - 1 - age, size)); };
  const auto gradient_change = [&](Index age) {
    return pairs_.vector(slot("gradient_change_", count() - 1 - age, size));
  };
  const auto dot = [size](const auto& a, const auto& b) {
    return simd::sum(size, [x = a.data(), y = b.data()](Index i) { return x[i] * y[i]; });
  };
  const auto add = [size](double multiple, const auto& from, Vector& to) {
    simd::each(size, [multiple, x = from.data(), y = to.data()](Index i) { y[i] += multiple * x[i]; });
  };
  Vector curvature(kept);
  Vector weight(kept);
  for (Index age = 0; age < kept; ++age) {
    curvature[age] = dot(change(age), gradient_change(age));
    weight[age] = dot(change(age), gradient) / curvature[age];
    add(-weight[age], gradient_change(age), gradient);
  }
  Vector result = precondition(gradient);
  if (kept > 0) result *= curvature[0] / dot(gradient_change(0), precondition(gradient_change(0)));
  for (Index age = kept - 1; age >= 0; --age)
    add(weight[age] - dot(gradient_change(age), result) / curvature[age], change(age), result);
  return -result;
}

void keep_feasible(const ParameterBounds& bounds, const Vector& theta, Eigen::Ref<Vector> direction) {
  for (Index j = 0; j < direction.size(); ++j) {
    const bool is_blocked = direction[j] < 0 ? theta[j] <= bounds.lower[j] : theta[j] >= bounds.upper[j];
    if (is_blocked || bounds.scale[j] == 0) direction[j] = 0;
  }
}

Vector direction_in_bounds(const CurvaturePairs& pairs, const ParameterBounds& bounds, const Vector& theta,
                           const Vector& gradient) {
  Vector direction = pairs.direction(
      gradient, [&](const Vector& along) -> Vector { return bounds.scale.cwiseAbs2().cwiseProduct(along); });
  if (pairs.empty()) direction /= std::max(bounds.scale.cwiseProduct(gradient).cwiseAbs().maxCoeff(), 1.0);
  keep_feasible(bounds, theta, direction);
  return direction;
}

double trusted_step(const ParameterBounds& bounds, const Vector& direction) {
  double step = 1;
  for (Index j = 0; j < direction.size(); ++j) {
    if (direction[j] != 0) step = std::min(step, kTrustedScales * bounds.scale[j] / std::abs(direction[j]));
  }
  return step;
}

bool line_search(double value, double slope, double noise, double step, const std::function<double(double)>& value_at) {
  constexpr int kMostTrials = 20;
  for (int trial = 0; trial < kMostTrials && slope < 0; ++trial) {
    const double change = value_at(step) - value;
    if (change <= kArmijoShare * step * slope + noise) return true;
    if (-step * slope < noise) break;
    // Shrink to the minimum of the parabola that fits the starting value, its slope and the trial's value.
    const double shrink = -slope * step / (2 * (change - slope * step));
    step *= std::isfinite(shrink) ? std::clamp(shrink, kLeastShrink, kMostShrink) : kLeastShrink;
  }
  return false;
}

}  // namespace lgm
