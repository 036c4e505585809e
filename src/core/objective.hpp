#pragma once

#include "core/enum_names.hpp"

namespace lgm {

/// The first five are 2A, 2Bi, 2Bj, 2D and 2Ds in Sheth and Khardon (2017). The last is Blei and Lafferty's bound for a
/// topic model.
enum class Objective { elbo, collapsed, joint, direct, surrogate, mean_field };
inline Strings names_of(Objective) { return {"elbo", "collapsed", "joint", "direct", "surrogate", "mean-field"}; }

/// The shape of q's covariance. A point estimate has none.
enum class CovarianceForm { full, diagonal, point };
inline Strings names_of(CovarianceForm) { return {"full", "diagonal", "point"}; }

/// Under `mixed`, the products of a pass are in single precision wherever the model finds that safe. Under `automatic`,
/// only those of minibatch steps are.
enum class Precision { double_only, mixed, automatic };
inline Strings names_of(Precision) { return {"double", "mixed", "auto"}; }

/// Whether the objective tunes V for prediction, in which case q is not a posterior.
inline bool is_predictive(Objective objective) {
  return objective == Objective::direct || objective == Objective::surrogate;
}

/// Which loss a row has.
struct Loss {
  Objective objective = Objective::elbo;
  double smoothing = 0;  ///< alpha in -log((1 - alpha) p / p_max + alpha); 0 is the plain -log p.
  bool brier = false;    ///< (1 - p)^2 / 2 in place of the log loss.
  /// Whether a row's loss x above c = 10 nats counts as c (1 + log(x / c)), so that one row cannot decide a score. It
  /// is only for passes without gradients.
  bool is_tempered = false;

  [[nodiscard]] bool is_plain() const { return smoothing == 0 && !brier; }
  bool operator==(const Loss&) const = default;
};

}  // namespace lgm
