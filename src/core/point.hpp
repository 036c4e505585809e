#pragma once

#include "core/objective.hpp"
#include "core/serialize.hpp"

namespace lgm {

/// All that is learned: q = N(mean, V), in whitened coordinates in which the prior is N(0, I), and the hyperparameters.
struct Point {
  CovarianceForm form = CovarianceForm::full;
  Vector mean;
  /// A full V is RR' for this square R. A diagonal V is diag(d^2) for this one column d. For a point estimate it has no
  /// columns. If q is independent between several latent functions, R has a block for each; see `block_of`.
  Matrix cov_factor;
  /// The hyperparameters, each on a scale on which it is unbounded: mostly logarithms.
  Vector theta;

  [[nodiscard]] Index size() const { return mean.size(); }
  [[nodiscard]] Index blocks() const { return count_blocks(cov_factor); }
  [[nodiscard]] Index block_size() const { return size() / blocks(); }
  /// The q of one latent function, without theta.
  [[nodiscard]] Point block(Index k) const;
  /// V, in blocks if the factor has them.
  [[nodiscard]] Matrix covariance() const;
  [[nodiscard]] Vector variances() const;
  /// KL(q || prior). For a point estimate, the prior's penalty |mean|^2 / 2.
  [[nodiscard]] double divergence() const;
  /// The same mean with another form of covariance. A diagonal V keeps the diagonal of the precision, as mean field
  /// does.
  [[nodiscard]] Point in_form(CovarianceForm wanted) const;

  static void fields(auto& self, auto visit) {
    visit("form", self.form);
    visit("mean", self.mean);
    visit("cov_factor", self.cov_factor);
    visit("theta", self.theta);
  }
};

/// Lower and upper bounds on each entry of theta, and its scale.
struct ParameterBounds {
  Vector lower;
  Vector upper;
  Vector scale;     ///< The size of a large but reasonable change; 0 for one that is fixed.
  Index local = 0;  ///< How many of the last entries each concern only the rows near them, as inducing inputs do.

  void append(const ParameterBounds& more);
  void append(Index count, double lowest, double highest, double typical_change);

  [[nodiscard]] bool has_free_entry() const { return (scale.array() > 0).any(); }
  /// Whether entry j is free, and has run into its bound.
  [[nodiscard]] bool is_at_lower(Index j, double value) const {
    return scale[j] > 0 && std::abs(value - lower[j]) < 1e-3;
  }
  [[nodiscard]] bool is_at_upper(Index j, double value) const {
    return scale[j] > 0 && std::abs(value - upper[j]) < 1e-3;
  }
  [[nodiscard]] Vector clip(const Vector& theta) const { return theta.cwiseMax(lower).cwiseMin(upper); }
};

}  // namespace lgm
