#pragma once

#include <string>

namespace lgm {

/// In Sheth and Khardon (2017): 2A, 2Bi, 2Bj, 2D and 2Ds.
enum class Objective { elbo, collapsed, joint, direct, surrogate };

inline Objective objective_named(const std::string& name) {
  if (name == "elbo") return Objective::elbo;
  if (name == "collapsed") return Objective::collapsed;
  if (name == "joint") return Objective::joint;
  return name == "direct" ? Objective::direct : Objective::surrogate;
}

/// Whether the objective tunes V for prediction, so that q is no posterior.
inline bool is_predictive(Objective objective) {
  return objective == Objective::direct || objective == Objective::surrogate;
}

/// The loss of one row.
struct Loss {
  Objective objective = Objective::elbo;
  double smoothing = 0;  ///< alpha in -log((1 - alpha) p / p_max + alpha); 0 is the plain -log p.
  bool brier = false;    ///< (1 - p)^2 / 2 in place of the log loss.

  [[nodiscard]] bool is_plain() const { return smoothing == 0 && !brier; }
  bool operator==(const Loss&) const = default;
};

}  // namespace lgm
