#pragma once

#include "optimize/stopping_rule.hpp"
#include "profile/profile.hpp"

namespace lgm {

struct NewtonMemory {
  // The shares of the full steps in q and in theta that the next iteration tries first.
  double q_share = 1;
  double theta_share = 1;
  Index polishing = 0;  ///< The steps since the tolerance was met.
  StallCount stall;
  Vector plain_step;      ///< The last step in theta.
  Index plain_steps = 0;  ///< How many steps in a row were neither shortened nor stretched.
  /// With a GP or a costly factor: a column for each recent step in theta, which has that step and then the change in
  /// the gradient.
  std::optional<Matrix> secants;
  std::optional<Refinements> refinements;  ///< Those of the present point.

  static void fields(auto& self, auto visit) {
    visit("q_share", self.q_share);
    visit("theta_share", self.theta_share);
    visit("polishing", self.polishing);
    visit("stall", self.stall);
    visit("plain_step", self.plain_step);
    visit("plain_steps", self.plain_steps);
    visit("secants", self.secants);
    visit("refinements", self.refinements);
  }
};

/// Newton's step in theta.
struct ThetaStep {
  Vector change;
  double remaining = 0;  ///< What the step would gain.
  Vector drift;          ///< As ThetaUncertainty::theta_drift.

  static void fields(auto& self, auto visit) {
    visit("change", self.change);
    visit("remaining", self.remaining);
    visit("drift", self.drift);
  }
};

/// The optimiser of a Profile. It takes a natural-gradient step in q and a Newton step in theta at once, for one
/// factorisation and one pass. A GP's basis moves with theta, so there it fits q afresh at each theta, and corrects the
/// information by BFGS. Every member is collective.
class Newton {
 public:
  explicit Newton(Profile& profile, const Vector& theta)
      : profile_(profile), bounds_(profile.model.bounds(theta, Objective::elbo)) {}

  /// Begins from this mean, at the best of these thetas.
  void start(const BlockVectors& mean, const std::vector<Vector>& thetas);
  /// Begins from the point at which a run stopped.
  void resume(ProfilePoint point, const NewtonMemory& memory);
  Progress step(NewtonMemory& memory);
  /// Takes over the point of another optimiser of the same profile.
  void adopt(const Newton& other) { std::tie(present_, theta_step_) = std::tie(other.present_, other.theta_step_); }

  /// Holds these entries of theta at their values in `theta` from now on, and fits all else to within `tolerance`.
  /// Returns false if it cannot.
  bool refit(const std::vector<Index>& held, const Vector& theta, double tolerance);
  /// The mean of the best plain Gaussian q at the present theta, if F gains `push` times the first weights. Jeffreys'
  /// prior keeps its present slope.
  std::optional<Vector> pushed_mean(const Vector& push);

  [[nodiscard]] const std::optional<ProfileIterate>& present() const { return present_; }
  [[nodiscard]] const ThetaStep& theta_step() const { return theta_step_; }
  [[nodiscard]] const ParameterBounds& bounds() const { return bounds_; }
  /// The present figures in the units of F, as the training loop and the stopping rule read them.
  [[nodiscard]] Iterate figures() const;

  /// The Hessian in theta with q at its optimum, by differences. It is unset where the average information serves:
  /// under a gaussian likelihood without a GP, or if the many fits of q would take more than about a second.
  [[nodiscard]] std::optional<Matrix> observed_information();

 private:
  using Candidate = std::optional<ProfileIterate>;

  /// The point at this share of the step in q and at this theta, or nothing if the objective rises by more than
  /// `allowance`.
  Candidate try_step(const ProfileIterate& from, double q_share, const Vector& theta, double allowance);
  Progress plain_step(NewtonMemory& memory);
  /// Gives the present point the refinements that are due. Returns whether there were any.
  bool refine(NewtonMemory& memory, Progress progress);
  /// The first q at a point that has only its mean and theta.
  Candidate first_step(ProfilePoint point);
  /// Steps in q alone until that is at its optimum. Nothing if they fail.
  Candidate fit_q(Candidate at, std::optional<double> tolerance = {});
  /// The best q at another theta.
  Candidate profiled_at(const Vector& theta, std::optional<double> tolerance = {});
  void accept(ProfileIterate iterate, const std::optional<Matrix>& secants);
  [[nodiscard]] double stretch(const NewtonMemory& memory) const;
  /// Whether a step's factor takes so long that the steps are worth saving, at the cost of theta's last digits.
  [[nodiscard]] bool is_costly() const;
  [[nodiscard]] bool is_theta_settled(const Vector& gradient_before) const;

  Profile& profile_;
  ParameterBounds bounds_;
  Candidate present_;
  ThetaStep theta_step_;
};

}  // namespace lgm
