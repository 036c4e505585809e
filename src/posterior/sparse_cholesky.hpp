#pragma once

#include "posterior/supernodes.hpp"

namespace lgm {

/// What is needed of V = P^-1: its entries on P's pattern, and the contractions of each of P's Kronecker blocks.
struct SelectedInverse {
  Vector values;
  std::vector<Contractions> of_products;
};

/// P = LL' in a fill-reducing order, for any number of matrices P that are some values on one pattern plus Kronecker
/// blocks of one shape. With a cluster, its ranks share the factor, and all that computes is collective.
class SparseCholesky {
 public:
  /// It does the symbolic analysis, which needs little memory. The pattern must include the diagonal. Any `points`
  /// are as `dissection_order` takes them.
  explicit SparseCholesky(SparsePattern pattern, const KroneckerBlocks& products = {}, Cluster* cluster = nullptr,
                          const Matrix& points = {});

  [[nodiscard]] const SparsePattern& pattern() const { return pattern_; }
  /// The factor's pattern is valid after the analysis, but its values only after `factorize`.
  [[nodiscard]] const Supernodes& factor() const { return factor_; }

  /// Returns whether the matrix is positive definite.
  bool factorize(const Vector& values, const KroneckerBlocks& products = {});
  /// Multiplies each row of `vectors` by the inverse of P.
  [[nodiscard]] Matrix solve(const Matrix& vectors) const { return factor_.solve(vectors); }
  [[nodiscard]] SelectedInverse selected_inverse(const KroneckerBlocks& products = {});

 private:
  /// An entry of the pattern that this rank holds, and where it lies among the factor's values.
  struct HeldEntry {
    Index place;
    std::int32_t at;
    bool is_answered_for;
  };

  [[nodiscard]] Contractions contractions(const KroneckerBlock& block) const;

  SparsePattern pattern_;
  Supernodes factor_;
  std::vector<HeldEntry> held_;
  Vector inverse_;  ///< V on the pattern of L, kept since fresh memory costs a tenth of the recursion.
};

}  // namespace lgm
