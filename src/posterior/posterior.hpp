#pragma once

#include <functional>
#include <memory>

#include "posterior/design.hpp"

namespace lgm {

/// Standard normals with a row for each draw. A column depends only on its number, which counts from `first`.
using Normals = std::function<Matrix(Index first, Index count)>;

/// q = N(mean, V) over a model's weights, however V is held. Vectors over the weights are rows.
class Posterior {
 public:
  explicit Posterior(Vector weights) : mean(std::move(weights)) {}
  virtual ~Posterior() = default;

  /// Draws less the mean. Those of a dense q are Rz, for the first normals z.
  [[nodiscard]] virtual Matrix deviations(const Normals& normals) const = 0;
  /// V times each vector.
  [[nodiscard]] virtual Matrix solve(const Matrix& vectors) const = 0;
  /// a_k' V a_l for each row and each pair of latent functions, laid out as in VectorMarginals.
  [[nodiscard]] virtual Matrix covariances(std::span<const Design> functions) const = 0;

  [[nodiscard]] Matrix draws(const Normals& normals) const { return deviations(normals).rowwise() + mean.transpose(); }

  Vector mean;
};

/// V = RR'. A factor R of one column holds the sds of a diagonal V.
std::shared_ptr<const Posterior> dense_posterior(Vector mean, const Matrix& factor);
/// q with the covariance V + S'S, for the few rows S of `spread`.
std::shared_ptr<const Posterior> widened_posterior(std::shared_ptr<const Posterior> q, Matrix spread);
/// q with another covariance of its first weights, and the same distribution of the others given those.
std::shared_ptr<const Posterior> rescaled_posterior(std::shared_ptr<const Posterior> q, const Matrix& covariance);

/// Adds to the result of Posterior::covariances what V gains by S' diag(multiples) S, for the rows S of `directions`.
void add_covariances(std::span<const Design> functions, const Matrix& directions, const Vector& multiples, Matrix& out);

}  // namespace lgm
