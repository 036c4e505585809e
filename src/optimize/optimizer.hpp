#pragma once

#include "core/request.hpp"

namespace lgm {

/// The set Q, in whitened coordinates.
struct Constraints {
  double max_mean_norm = kInfinity;
  double min_eigenvalue = 0;
  double max_eigenvalue = kInfinity;
  double max_covariance_norm = kInfinity;  ///< Frobenius.

  [[nodiscard]] bool bound_eigenvalues() const { return min_eigenvalue > 0 || max_eigenvalue < kInfinity; }
  [[nodiscard]] bool any() const {
    return bound_eigenvalues() || std::min(max_mean_norm, max_covariance_norm) < kInfinity;
  }
  /// The nearest point of Q.
  [[nodiscard]] Point project(Point point) const;
};

/// Minimise F = the loss over `rows` + regulariser / eta.
struct Problem {
  Loss loss;
  double eta = 1;
  RowSet rows = RowSet::training;
  double tolerance = 0;  ///< In nats of F.
  Constraints constraints;

  /// KL(q || prior), or for the surrogate (|m|^2 + |V|^2) / 2; either over eta.
  [[nodiscard]] double regularizer(const Point& point) const;
};

/// All that an optimiser may ask of a model.
struct Landscape {
  Evaluator evaluate;
  std::function<Freedom(const Vector& theta, Objective)> freedom;
  std::function<Point(const Point&, const Vector& theta)> moved;
};

/// Plain data: all that a resume needs.
struct State {
  Point point;
  Evaluation at;
  double regularizer = 0;
  double remaining = kInfinity;  ///< The nats estimated to be left to gain.
  Record memory;                 ///< The optimiser's own.

  [[nodiscard]] double objective() const { return at.loss + regularizer; }
  /// How much F can change through rounding and quadrature alone.
  [[nodiscard]] double noise() const { return 1e-12 * (std::abs(objective()) + at.rows) + at.rounding; }

  [[nodiscard]] Record save() const;
  static State load(const Record& record);
};

enum class Progress { moving, converged, stalled };

/// It has no state of its own: a step depends on the State alone, which is what makes a resume exact.
class Optimizer {
 public:
  virtual ~Optimizer() = default;
  /// The state at a point. Its loss is infinite if the point cannot be evaluated.
  [[nodiscard]] virtual State start(Point point, const Landscape& landscape) const = 0;
  /// One accepted step, or none if there is nothing to gain.
  virtual Progress step(State& state, const Landscape& landscape) const = 0;
};

/// The verdict when no step lowers F: what is left is below its noise, or the optimiser has failed.
Progress without_progress(const State& state, double tolerance);

/// The verdict after a step from `before`. It counts, in the memory, the steps in a row that gained nothing.
Progress judge_step(State& state, double objective_before, double tolerance);

}  // namespace lgm
