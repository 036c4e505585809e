#pragma once

#include "optimize/stopping_rule.hpp"
#include "sparse/sparse_objective.hpp"

namespace lgm {

struct SparseNewtonMemory {
  double q_share = 1;      ///< It is the share of the full step in q that the next iteration tries first.
  double theta_share = 1;  ///< It is the same for theta.
  Index polishing = 0;     ///< It counts the steps since the tolerance was met.
  StallCount stall;
  /// It is the last step in theta, if that was neither shortened nor stretched.
  Vector plain_step;
  Index plain_steps = 0;  ///< It counts such steps in a row.

  static void fields(auto& self, auto visit) {
    visit("q_share", self.q_share);
    visit("theta_share", self.theta_share);
    visit("polishing", self.polishing);
    visit("stall", self.stall);
    visit("plain_step", self.plain_step);
    visit("plain_steps", self.plain_steps);
  }
};

/// Newton's step in theta, by the average information.
struct ThetaStep {
  Vector change;
  double remaining = 0;
  Vector drift;  ///< It is as in FitMoments.

  static void fields(auto& self, auto visit) {
    visit("change", self.change);
    visit("remaining", self.remaining);
    visit("drift", self.drift);
  }
};

/// Takes a natural-gradient step in q and a Newton step in theta at once, for one factorisation and one pass. Every
/// member is collective, and one that is interrupted leaves the optimiser as it was.
class SparseNewton {
 public:
  /// `point` has the curvature of a stopped run, or zeros.
  SparseNewton(SparseObjective& objective, SparsePoint point);

  /// Begins from the point's mean and theta.
  void start();
  /// Begins from the whole point, as it was when the run stopped.
  void resume();
  Progress step(SparseNewtonMemory& memory, double tolerance);

  [[nodiscard]] const SparsePoint& point() const { return present_ ? present_->point : start_; }
  [[nodiscard]] const std::optional<SparseIterate>& present() const { return present_; }
  [[nodiscard]] const ThetaStep& theta_step() const { return theta_step_; }
  [[nodiscard]] const ParameterBounds& bounds() const { return bounds_; }
  /// The present figures in the units of F, as the training loop and the stopping rule read them.
  [[nodiscard]] Iterate figures() const;
  /// The Hessian in theta with q at its optimum, by differences. It is unset where the average information serves:
  /// under a gaussian likelihood, or if the many fits of q would take more than about a second.
  [[nodiscard]] std::optional<Matrix> observed_information();
  /// Makes the objective's factor and covariance those of the present point, if a rejected trial has replaced them.
  void restore_factor();

 private:
  /// The point at these shares of the two steps, or nothing unless its objective is at most `ceiling`.
  std::optional<SparseIterate> try_step(const SparseIterate& from, double q_share, const Vector& theta, double ceiling);
  /// The gradient in theta once q is fitted there, or nothing if that fails.
  std::optional<Vector> profiled_gradient(const Vector& theta);
  void accept(SparseIterate iterate);
  [[nodiscard]] double stretch(const SparseNewtonMemory& memory) const;
  [[nodiscard]] bool is_theta_settled(double tolerance, const Vector& gradient_before) const;

  SparseObjective& objective_;
  ParameterBounds bounds_;
  SparsePoint start_;
  std::optional<SparseIterate> present_;
  ThetaStep theta_step_;
  bool has_own_factor_ = false;
};

}  // namespace lgm
