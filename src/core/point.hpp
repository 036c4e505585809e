#pragma once

#include "core/record.hpp"

namespace lgm {

enum class Family { full, diagonal, point };
Family family_named(const std::string& name);

/// Where a model stands: q = N(mean, V), in whitened coordinates in which the prior is N(0, I), and the rest.
struct Point {
  Family family = Family::full;
  Vector mean;
  /// Full: any square R with V = RR'. Diagonal: one column d, V = diag(d^2). Point: no columns, V = 0.
  Matrix root;
  /// The hyperparameters, each on a scale on which it is unbounded: mostly logarithms.
  Vector theta;

  [[nodiscard]] Index size() const { return mean.size(); }
  [[nodiscard]] Matrix covariance() const;
  [[nodiscard]] Vector variances() const;
  /// KL(q || prior). For a point estimate, the prior's penalty |mean|^2 / 2.
  [[nodiscard]] double divergence() const;
  /// The same mean in another family. A diagonal V keeps the diagonal of the precision, as mean field does.
  [[nodiscard]] Point in_family(Family wanted) const;

  [[nodiscard]] Record save() const;
  static Point load(const Record& record);
};

/// How each hyperparameter may move.
struct Freedom {
  Vector lower;
  Vector upper;
  Vector scale;     ///< The size of a large but reasonable change; 0 for one that is held.
  Index local = 0;  ///< How many of the last entries each concern only the rows near them, as inducing inputs do.

  void append(const Freedom& more);
  void append(Index count, double lowest, double highest, double typical_change);

  [[nodiscard]] bool any() const { return (scale.array() > 0).any(); }
  [[nodiscard]] Vector clip(const Vector& theta) const { return theta.cwiseMax(lower).cwiseMin(upper); }
};

}  // namespace lgm
