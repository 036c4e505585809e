#pragma once

#include "profile/block_precision.hpp"

namespace lgm {

/// One level's blocks of V: against its neighbours it is -U V_shared, and its own is D^-1 + U V_shared U'.
class LevelCovariance {
 public:
  LevelCovariance(const ChunkedRows& rows, const BlockPrecision& precision, const SharedCovariance& shared)
      : rows_(rows), precision_(precision), shared_(shared) {}

  /// Without `wants_cross`, only `own` may be set.
  template <class Block>
  void compute(Index level, const Block& block, bool wants_cross = true) {
    const auto n = block.size;
    const auto neighbours = rows_.neighbours_of(level);
    precision_.find_u(level, block, u_);
    own.assign(n * block.band(), 0);
    block.invert(precision_.level_factor(level), own.data());
    if (!precision_.forms_schur()) return by_probes(precision_.probed().value(), neighbours, block, wants_cross);
    cross.assign(u_.size(), 0);
    for (Index a = 0; a < std::ssize(neighbours); ++a) add_cross(neighbours, a, block);
    for (Index a = 0; a < std::ssize(neighbours); ++a)
      each_of_own(block, [&](Index i, Index j) { own[block.at(i, j)] -= cross[a * n + i] * u_[a * n + j]; });
  }

  std::vector<double> cross;  ///< Laid out as W.
  std::vector<double> own;    ///< A group has both its triangles.

 private:
  template <class Block, class Visit>
  static void each_of_own(const Block& block, Visit visit) {
    for (Index i = 0; i < block.size; ++i) {
      for (Index j = block.first_column(i); j < (Block::kIsChain ? i + 1 : block.size); ++j) visit(i, j);
    }
  }

  template <class Block>
  void add_cross(std::span<const std::int32_t> neighbours, Index a, const Block& block) {
    const auto n = block.size;
    // A group's sum for a itself is kept apart from the others, so that it can stay in registers.
    std::array<double, kMostGroupEffects> apart;
    double* sum = Block::kIsChain ? &cross[a * n] : apart.data();
    std::fill_n(sum, static_cast<Index>(n), 0.0);
    precision_.slots().each_before(
        neighbours, a, [&, out = cross.data(), u = u_.data(), v = shared_.by_slot.data()](Index b, Index slot) {
          for (Index i = 0; i < n; ++i) sum[i] -= v[slot] * u[b * n + i];
          for (Index i = 0; i < n && (!Block::kIsChain || b != a); ++i) out[b * n + i] -= v[slot] * u[a * n + i];
        });
    if (!Block::kIsChain) std::copy_n(sum, static_cast<Index>(n), &cross[a * n]);
  }

  template <class Block>
  void by_probes(const ProbedInverse& v, std::span<const std::int32_t> neighbours, const Block& block,
                 bool wants_cross) {
    const auto n = block.size;
    const Index count = v.left.rows();
    left_.resize(count, n);
    right_.resize(count, n);
    simd::dispatch([&] {
      from_neighbours(neighbours, u_.data(), n, v.left.data(), count, left_.data());
      from_neighbours(neighbours, u_.data(), n, v.right.data(), count, right_.data());
    });
    const auto both = [&](Index i, const auto& left, const auto& right) {
      return (left_.col(i).dot(right) + right_.col(i).dot(left)) / 2;
    };
    each_of_own(block, [&](Index i, Index j) { own[block.at(i, j)] += both(i, left_.col(j), right_.col(j)); });
    cross.resize(wants_cross ? u_.size() : 0);
    for (Index a = 0; wants_cross && a < std::ssize(neighbours); ++a) {
      for (Index i = 0; i < n; ++i) cross[a * n + i] = -both(i, v.left.col(neighbours[a]), v.right.col(neighbours[a]));
    }
  }

  const ChunkedRows& rows_;
  const BlockPrecision& precision_;
  const SharedCovariance& shared_;
  std::vector<double> u_;
  Matrix left_;
  Matrix right_;
};

/// Collective. This rank's levels' own blocks of V, with a column for each weight.
Matrix level_covariances(const ChunkedRows& rows, const BlockPrecision& precision, const SharedCovariance& shared);
/// Collective. Such blocks as the moments that `level_squares` gives.
Matrix level_moments(const ChunkedRows& rows, Matrix blocks);

}  // namespace lgm
