#pragma once

#include <mutex>

#include "model/gp/residual.hpp"
#include "model/terms/term.hpp"

namespace lgm {

/// The basis of gp(): a row has the features a = L^-1 k(Z, x), where LL' = k(Z, Z) for the inducing inputs Z. Its
/// weights are the whitened values at Z. Theta is the kernel's, so unlike any other basis this one moves with theta.
class InducingBasis {
 public:
  static constexpr double kRelativeJitter = 1e-6;

  /// Until the structure has inducing inputs, only `inputs_of`, `inputs` and `kernel` are of use.
  explicit InducingBasis(const TermSource& source);

  /// The term's own columns, standardised.
  [[nodiscard]] Matrix inputs_of(const Rows& rows) const;
  /// What `by` multiplies each row by: its number over `by_scale`, or whether it has the term's level.
  [[nodiscard]] Vector multiples_of(const Rows& rows) const;
  [[nodiscard]] double by_scale() const { return by_scale_; }
  [[nodiscard]] const Inputs& inputs() const { return inputs_; }
  [[nodiscard]] const Kernel& kernel() const { return kernel_; }
  /// What the inducing values leave open. Its `inverse` is NaN if k(Z, Z) has no factor.
  [[nodiscard]] std::shared_ptr<const ResidualProcess> residual(ConstSpan theta) const;
  /// Adds the conditional variance k(x, x) - |a|^2 to `out.unseen`.
  void fill(const Rows& rows, const BasisState& state, EntriesRef out) const;

  /// The weights under another theta that give the same values at Z.
  [[nodiscard]] Vector carried(ConstSpan from, ConstSpan to, const Vector& weights) const;
  /// Adds the gradient in theta through k(Z, x) and k(x, x), given that in these rows' features and k(x, x).
  void add_row_gradient(const Rows& rows, ConstSpan theta, Matrix d_features, Vector d_diagonal, Span out) const;
  /// The gradient in theta through k(Z, Z), if that in k(Z, Z) is -L^-T c L^-1 / 2.
  [[nodiscard]] Vector factor_gradient(ConstSpan theta, const Matrix& c) const;
  /// dQ/dtheta_k times the weights, as row k, where Q is the prior precision in the present whitened coordinates.
  [[nodiscard]] Matrix pulls(ConstSpan theta, const Vector& weights) const;

 private:
  Schema own_schema(const TermSource& source);
  /// k(Z, Z) with its jitter.
  [[nodiscard]] Matrix covariance(ConstSpan theta) const;

  std::vector<Index> columns_;
  Schema schema_;
  Inputs inputs_;
  Kernel kernel_;
  Matrix inducing_;
  std::optional<Index> by_;
  std::optional<Index> by_level_;
  double by_scale_ = 1;
  mutable std::mutex caching_;
  mutable std::shared_ptr<const ResidualProcess> latest_;
};

}  // namespace lgm
