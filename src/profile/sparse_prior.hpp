#pragma once

#include "posterior/sparse_cholesky.hpp"
#include "profile/block_precision.hpp"
#include "profile/block_vectors.hpp"
#include "profile/product_prior.hpp"

namespace lgm {

/// The part of Q that the implicit priors have.
KroneckerBlocks kronecker_blocks(const LinearPredictor& predictor, ConstSpan theta);

/// The prior precision Q = sum_b scale_b(theta) B_b of all the terms, laid on the pattern of the posterior's. All
/// but `values`, `level_block` and `shrinkage` is collective.
class SparsePrior {
 public:
  /// A value for each penalty of each term. A term that has none counts as zero.
  using ByPenalty = std::vector<Vector>;
  struct Scales {
    ByPenalty of_penalties;
    double log_determinant = 0;
    KroneckerBlocks products = {};  ///< The points about which each ProductPrior is linear.
  };

  SparsePrior(const ChunkedRows& rows, const SparsePattern& pattern);

  // Theta is the latent function's part.
  [[nodiscard]] Scales scales(ConstSpan theta) const;
  /// Their derivative in one entry of theta.
  [[nodiscard]] Scales slope(ConstSpan theta, Index entry) const;

  [[nodiscard]] PriorValues values(const Scales& scales) const;
  /// As PriorValues::level.
  [[nodiscard]] Matrix level_block(const Scales& scales) const;
  /// Adds `multiple` times Q times the one vector of `x` to one vector of `out`.
  void add_product(const Scales& scales, const BlockVectors& x, double multiple, BlockVectors& out, Index vector) const;

  struct Product {
    const Scales* scales;
    double multiple;
    Index vector;
  };
  /// The same for several, which the ranks divide among them.
  void add_products(const std::vector<Product>& products, const BlockVectors& x, BlockVectors& out) const;
  /// tr(B_b V), from V on the shared pattern and the levels' moments, as `level_squares` lays them out.
  [[nodiscard]] ByPenalty traces(const SharedCovariance& shared, const Matrix& levels) const;
  /// x'B_b x for one of the vectors, where `squares` is its `level_squares`.
  [[nodiscard]] ByPenalty quadratics(const Scales& at, const BlockVectors& x, Index vector,
                                     const Matrix& squares) const;
  /// The same sum with Q in place of each B_b.
  static double weigh(const Scales& scales, const ByPenalty& sums);
  /// The diagonal of QV for the shared weights. Each weight of an implicit prior gets the mean of them all.
  [[nodiscard]] Vector shrinkage(const Scales& scales, const SharedCovariance& shared) const;
  /// r_j' Q^-1 r_k, where r_k = dQ/dtheta_k mean. `slopes` has every entry of theta, and `squares` is the mean's.
  [[nodiscard]] Matrix pull_products(ConstSpan theta, const std::vector<Scales>& slopes, const BlockVectors& mean,
                                     const Matrix& squares) const;

 private:
  struct OfTerm {
    const PlacedTerm* placed;
    Prior prior;  ///< As Prior::among gives it.
    bool is_local;
    Index penalty_count = 0;
    std::vector<PenaltyEntry> penalties;
    std::vector<std::int32_t> places;  ///< In the pattern, for each copy in turn.
    mutable std::optional<SparseCholesky> cholesky;
    std::optional<ProductPrior> product;  ///< For an implicit prior, which has no `penalties`.
    std::size_t product_number = 0;
  };
  /// Calls visit(entry, row, column, place) for each entry of each copy of a shared term, or for one of so many parts
  /// of those.
  template <class Visit>
  static void each_entry(const OfTerm& term, Visit visit, Index part = 0, Index parts = 1);
  /// tr(B_b V), where entry_of(row, column, place) is an entry of V.
  template <class EntryOf>
  [[nodiscard]] ByPenalty traces(EntryOf entry_of, const std::vector<Contractions>& of_products,
                                 const Matrix& levels) const;
  [[nodiscard]] Matrix pull_products(std::size_t number, ConstSpan theta, std::span<const Scales> slopes,
                                     const BlockVectors& mean, const Matrix& squares) const;

  /// The penalties of this rank's chains, in the order and the numbering of its own weights. It sets `chain_entries_`.
  std::vector<PenaltyEntry> list_own_chains(const Prior& prior);
  [[nodiscard]] Matrix chain_pull_products(const Vector& scales, std::span<const Scales> slopes,
                                           const BlockVectors& mean) const;
  [[nodiscard]] Matrix chain_bands(const Vector& scales) const;

  std::vector<Index> chain_entries_;  ///< The first of those penalties' entries in each level, and then the end.
  const ChunkedRows& rows_;
  Index pattern_size_;
  std::vector<OfTerm> terms_;
};

}  // namespace lgm
