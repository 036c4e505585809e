#pragma once

#include <memory>

#include "posterior/sparse_symmetric.hpp"
#include "posterior/supernodes.hpp"

namespace lgm {

/// P = LL' in a fill-reducing order, for any number of matrices P on one pattern. CHOLMOD finds the order and the
/// supernodes, and solves. Its own factorisation cannot be interrupted, so Supernodes does that.
class SparseCholesky {
 public:
  /// It does the symbolic analysis, which needs little memory. The pattern must include the diagonal.
  explicit SparseCholesky(SparsePattern pattern);
  SparseCholesky(SparseCholesky&&) noexcept;
  SparseCholesky& operator=(SparseCholesky&&) noexcept;
  ~SparseCholesky();

  [[nodiscard]] const SparsePattern& pattern() const { return pattern_; }
  [[nodiscard]] double flops() const { return flops_; }
  /// The factor's pattern is valid after the analysis, but its values only after `factorize`.
  [[nodiscard]] const Supernodes& factor() const { return factor_; }

  /// Where each entry of the pattern lies among the factor's values. The factor's pattern is valid after `factorize`.
  [[nodiscard]] const std::vector<Index>& places() const { return places_; }

  /// Returns whether the matrix is positive definite.
  bool factorize(const Vector& values);
  /// Multiplies each row of `vectors` by the inverse of P.
  [[nodiscard]] Matrix solve(const Matrix& vectors) const;

 private:
  struct Cholmod;
  SparsePattern pattern_;
  std::unique_ptr<Cholmod> cholmod_;
  Supernodes factor_;
  std::vector<Index> places_;
  double flops_ = 0;
};

}  // namespace lgm
