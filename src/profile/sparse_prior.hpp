#pragma once

#include "posterior/sparse_cholesky.hpp"
#include "profile/block_precision.hpp"
#include "profile/block_vectors.hpp"
#include "profile/product_prior.hpp"

namespace lgm {

/// The part of Q that the implicit priors have.
KroneckerBlocks kronecker_blocks(const LinearPredictor& predictor, ConstSpan theta);

/// The prior precision Q = sum_b scale_b(theta) B_b of all the terms, laid on the pattern of the posterior's. All
/// but `level_block` is collective.
class SparsePrior {
 public:
  /// A value for each penalty of each term. A term that has none counts as zero.
  using ByPenalty = std::vector<Vector>;
  struct Scales {
    ByPenalty of_penalties;
    double log_determinant = 0;
    KroneckerBlocks products = {};  ///< The points about which each ProductPrior is linear.
  };

  /// The shares and the pattern must outlast it.
  SparsePrior(const ChunkedRows& rows, std::span<const PenaltyShare> shares, const SparsePattern& pattern);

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
    const PenaltyShare& share;
    bool is_local;
    Index penalty_count = 0;
    std::vector<std::int32_t> places;  ///< In the pattern, for each copy in turn.
    mutable std::optional<SparseCholesky> cholesky;
    std::optional<ProductPrior> product;  ///< For an implicit prior, which has no entries.
    std::size_t product_number = 0;
  };
  /// Calls visit(entry, row, column, place) for each entry of each copy of a shared term. With `wanted`, it takes only
  /// those with these numbers in `places`.
  template <class Visit>
  static void each_entry(const OfTerm& term, Visit visit, std::optional<Part> wanted = {});
  /// For each of some sums over a shared term's entries, a column with a value for each of its weights. add(sum, entry,
  /// row, column, place, values) adds to those of the entry's row and column, which count from the term's first weight.
  template <class Add>
  [[nodiscard]] Matrix sum_by_weight(const OfTerm& term, Index count, Add add) const;
  /// The sums of a shared term's parts, as columns.
  [[nodiscard]] Matrix sum_by_part(const OfTerm& term, const std::function<void(Part entries, Span sums)>& add) const;
  /// tr(B_b V), where entry_of(row, column, place) is an entry of V.
  template <class EntryOf>
  [[nodiscard]] ByPenalty traces(EntryOf entry_of, const std::vector<Contractions>& of_products,
                                 const Matrix& levels) const;
  [[nodiscard]] Matrix pull_products(std::size_t number, ConstSpan theta, std::span<const Scales> slopes,
                                     const BlockVectors& mean, const Matrix& squares) const;

  [[nodiscard]] Matrix chain_pull_products(const Vector& scales, std::span<const Scales> slopes,
                                           const BlockVectors& mean) const;
  [[nodiscard]] Matrix chain_bands(const Vector& scales) const;

  const ChunkedRows& rows_;
  const SparsePattern& pattern_;
  std::vector<OfTerm> terms_;
};

}  // namespace lgm
