// The parts of L-BFGS that do not know what the variables are.
#pragma once

#include <functional>
#include <optional>

#include "core/point.hpp"

namespace lgm {

/// The newest changes of the variables and of the gradient. They can fill 400 MB, so they stay in a Record, whose
/// copies share their values.
class CurvaturePairs {
 public:
  [[nodiscard]] bool empty() const { return count() == 0; }
  void clear() { pairs_ = Record(); }
  /// Skips a pair that shows no positive curvature.
  void add(const Vector& change, const Vector& gradient_change);
  /// The L-BFGS direction -H gradient, by the two-loop recursion. `precondition` applies the initial inverse Hessian,
  /// which is rescaled to fit the newest pair.
  [[nodiscard]] Vector direction(Vector gradient, const std::function<Vector(const Vector&)>& precondition) const;

  [[nodiscard]] Record save() const { return pairs_; }
  static CurvaturePairs load(const Record& record) {
    CurvaturePairs loaded;
    loaded.pairs_ = record;
    return loaded;
  }

 private:
  [[nodiscard]] Index count() const { return pairs_.has("count") ? pairs_.integer("count") : 0; }
  Record pairs_;
};

/// Zeroes the entries of a direction in theta that are fixed, or that point out of bounds which theta has reached.
void keep_feasible(const ParameterBounds& bounds, const Vector& theta, Eigen::Ref<Vector> direction);
/// The L-BFGS direction in theta alone. Without any pair, it moves no entry by more than its scale.
Vector direction_in_bounds(const CurvaturePairs& pairs, const ParameterBounds& bounds, const Vector& theta,
                           const Vector& gradient);

/// The longest step, up to 1, that moves no entry of theta by more than twice its scale.
double trusted_step(const ParameterBounds& bounds, const Vector& direction);

/// Backtracks from `step` until Armijo's condition holds, allowing for `noise` in the values. On success the last
/// call of `value_at` was the accepted one.
bool line_search(double value, double slope, double noise, double step, const std::function<double(double)>& value_at);

}  // namespace lgm
