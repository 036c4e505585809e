#pragma once

#include "core/matrix.hpp"
#include "posterior/front_plan.hpp"

namespace lgm {

class Cluster;
class Parcels;

/// A sparse factor L, each of whose supernodes is stored as one dense panel. The public members take indices in the
/// order of the matrix that was factorised.
///
/// The ranks of a cluster may share it, as a FrontPlan says. Then `factorize`, `selected_inverse` and `solve` are
/// collective, and give the bits that they would on one rank.
class Supernodes {
 public:
  using Indices = std::span<const Index>;

  explicit Supernodes(FactorShape shape, Cluster* cluster = nullptr);

  [[nodiscard]] Index order() const { return tree_.order(); }
  /// Those that this rank holds.
  [[nodiscard]] Index value_count() const { return value_starts_.back(); }
  /// About those of `factorize`.
  [[nodiscard]] double flops() const;

  /// Null unless several ranks share it.
  [[nodiscard]] Cluster* cluster() const { return cluster_; }

  /// Replaces a matrix, whose lower triangle is in `values`, by its factor. Returns whether it is positive definite.
  bool factorize();
  [[nodiscard]] double log_determinant() const { return log_determinant_; }

  /// Sets `inverse` to the entries of (LL')^-1 on the pattern of L, by Takahashi's recursion. `place` finds them.
  void select_inverse(Vector& inverse) const;
  /// The result is -1 for an entry outside the pattern, or one that this rank does not hold.
  [[nodiscard]] Index place(Index i, Index j) const;
  /// Whether this is the first of the ranks that hold an entry.
  [[nodiscard]] bool answers_for(Index i, Index j) const { return plan_.groups[front_at(i, j)].first == rank_; }
  /// The distance from its place to the one in the next column of L.
  [[nodiscard]] Index stride_at(Index i, Index j) const { return tree_.front(front_at(i, j)).height(); }

  /// Multiplies each row by (LL')^-1.
  [[nodiscard]] Matrix solve(const Matrix& vectors) const { return colored(half_solve(vectors)); }
  /// Turns each row z of standard normals into L^-T z, which has the covariance (LL')^-1.
  [[nodiscard]] Matrix colored(Matrix normals) const;
  /// Turns each row a into L^-1 a, in the order of L's columns. A rank gets the columns that it holds.
  [[nodiscard]] Matrix half_solve(const Matrix& vectors) const;

  // These two need a factor that is not shared.

  /// The lower triangle of (LL')^-1 on the last columns of L, where L is nearly dense. It may be empty.
  [[nodiscard]] Matrix tail_inverse() const;
  /// a'(LL')^-1 a for any sparse a, by a forward solve. `tail` is from `tail_inverse`. `work` is a thread's own, and
  /// may start empty.
  [[nodiscard]] double inverse_quadratic(const Matrix& tail, Indices indices, ConstSpan entries, Vector& work) const;

  Vector values;

 private:
  friend class Multifrontal;
  friend class Takahashi;
  friend class ForwardSolve;

  [[nodiscard]] Index front_at(Index i, Index j) const {
    return tree_.front_of[std::min(tree_.column_of[i], tree_.column_of[j])];
  }
  [[nodiscard]] bool holds(Index number) const { return plan_.groups[number].has(rank_); }
  [[nodiscard]] std::span<const std::int32_t> own_roots() const {
    return rank_ < std::ssize(plan_.roots) ? std::span(plan_.roots[rank_]) : std::span<const std::int32_t>();
  }
  /// Those of a round that this rank shares.
  [[nodiscard]] std::vector<Index> own_fronts(const std::vector<std::int32_t>& round) const;
  /// A front's panel among values that are laid out as the factor's.
  template <class Values>
  [[nodiscard]] auto panel(Values& all, Index number) const {
    const Front at = tree_.front(number);
    return Eigen::Map<std::conditional_t<std::is_const_v<Values>, const Matrix, Matrix>>(
        all.data() + value_starts_[number], at.height(), at.width);
  }

  /// One tile of a panel, as its first row and column and its size, and the rank that computes it.
  struct Tile {
    Index top;
    Index left;
    Index rows;
    Index columns;
    int owner;
  };
  /// The rows below the diagonal block, and the columns of that block from the diagonal down.
  [[nodiscard]] std::vector<Tile> tiles_below(Index number) const;
  [[nodiscard]] std::vector<Tile> tiles_of_block(Index number) const;
  /// Calls `work` for those of the tiles that are this rank's, on its threads.
  void each_own(const std::vector<Tile>& tiles, const std::function<void(const Tile&)>& work) const;
  /// Collective. Gives all the ranks of these fronts each other's tiles of the panels in `all`.
  void spread(const std::vector<Index>& fronts, std::vector<Tile> (Supernodes::*tiles_of)(Index) const,
              Vector& all) const;

  Cluster* cluster_;
  int rank_;
  FrontTree tree_;
  FrontPlan plan_;
  std::vector<Index> value_starts_{0};
  double log_determinant_ = kNaN;
};

/// Up to this size, plain loops over a front are faster than calls of the BLAS.
inline bool is_small(const Front& front) { return front.height() <= 40 || (front.width <= 3 && front.height() <= 128); }

}  // namespace lgm
