#pragma once

#include "posterior/supernodes.hpp"

namespace lgm {

/// P = LL' in a fill-reducing order, for any number of matrices P that are some values on one pattern plus Kronecker
/// blocks of one shape.
class SparseCholesky {
 public:
  /// It does the symbolic analysis, which needs little memory. The pattern must include the diagonal.
  explicit SparseCholesky(SparsePattern pattern, const KroneckerBlocks& products = {})
      : pattern_(std::move(pattern)), factor_(find_factor_shape(pattern_, products)) {}

  [[nodiscard]] const SparsePattern& pattern() const { return pattern_; }
  /// The factor's pattern is valid after the analysis, but its values only after `factorize`.
  [[nodiscard]] const Supernodes& factor() const { return factor_; }
  /// After `factorize`: where each entry of the pattern lies among the factor's values.
  [[nodiscard]] const std::vector<Index>& places() const { return places_; }

  /// Returns whether the matrix is positive definite.
  bool factorize(const Vector& values, const KroneckerBlocks& products = {});
  /// Multiplies each row of `vectors` by the inverse of P.
  [[nodiscard]] Matrix solve(const Matrix& vectors) const { return factor_.solve(vectors); }
  /// Those of V, from the factor's selected `inverse`.
  [[nodiscard]] Contractions contractions(const KroneckerBlock& block, const Vector& inverse) const;

 private:
  SparsePattern pattern_;
  Supernodes factor_;
  std::vector<Index> places_;
};

}  // namespace lgm
