// What free-form levels add to a pass over the rows.
#pragma once

#include "profile/block_precision.hpp"
#include "profile/free_levels.hpp"
#include "profile/level_rows.hpp"

namespace lgm {

template <class BlockOf>
void describe_levels(const LevelRows& work, BlockOf block_of, const BlockPrecision& precision, const BlockVectors& mean,
                     BatchLevels& out) {
  const Index count = work.batch->design.rows();
  const Index p = work.rows.effects;
  std::vector<Index> levels;
  out.of_row.resize(count);
  out.values.resize(count, p);
  work.each_with_level(block_of, [&](const auto& row) {
    if (levels.empty() || levels.back() != row.level) levels.push_back(row.level);
    out.of_row[row.i] = std::ssize(levels) - 1;
    for (Index a = 0; a < p; ++a) out.values(row.i, a) = row.z[a];
  });
  out.means.resize(std::ssize(levels), p);
  out.inverses.resize(p * p, std::ssize(levels));
  out.is_first.resize(std::ssize(levels));
  out.is_whole.resize(std::ssize(levels));
  for (Index j = 0; const Index level : levels) {
    out.means.row(j) = mean.local.row(0).segment(level * p, p);
    std::copy_n(precision.level_factor(level), p * p, &out.inverses(0, j));
    out.is_first[j] = work.rows.first_rows[level] >= work.first_row ? 1 : 0;
    out.is_whole[j] = work.rows.first_rows[level + 1] <= work.first_row + count ? out.is_first[j] : 0;
    ++j;
  }
}

/// Without slots for the pairs of a level's neighbours, a row's own coupling stands in for its curvature. It needs one
/// function, and one effect in each level.
inline void use_own_couplings(const FreeLevels& free, const BatchLevels& levels, Vector& lambdas) {
  for (Index i = 0; i < levels.values.rows(); ++i) {
    if (levels.values(i, 0) != 0) lambdas[i] = free.couplings[0](i, 0) / levels.values(i, 0);
  }
}

/// Replaces lambda z by the rows' couplings, and takes off the shared block the covariance under r of what is left of
/// the slopes.
template <class BlockOf>
void add_response(const LevelRows& work, BlockOf block_of, const BlockPrecision& precision, const FreeLevels& free,
                  const BatchLevels& levels, const ConstMatrixRef& lambdas, Span shared_curvature,
                  const LargeArray<double>& local_curvature) {
  std::vector<Matrix> residuals;
  for (Index k = 0; k < work.rows.functions.count; ++k) residuals.emplace_back(free.residual_slopes(k).transpose());
  Matrix scores;  // A column for each of the level's neighbours.
  work.each_with_level(block_of, [&, p = work.rows.effects](const auto& row) {
    const Index i = row.i;
    const Index level = row.level;
    const double* z = row.z;
    const auto neighbours = work.rows.neighbours_of(level);
    if (i == 0 || levels.of_row[i - 1] != levels.of_row[i]) scores.setZero(residuals[0].rows(), std::ssize(neighbours));
    double* own = local_curvature.data() + work.rows.block_start(level);
    const auto change = [&](Index k, Index j) {
      return free.couplings[j](i, k) - lambdas(i, work.panel.place(k, work.level_function)) * z[j];
    };
    work.each_shared(row, [&](Index place, Index k, double value) {
      scores.col(place) += value * residuals[k].col(i);
      for (Index j = 0; j < p; ++j) own[(p + place) * p + j] += value * change(k, j);
    });
    for (Index j = 0; j < p; ++j) {
      for (Index k = 0; k <= j; ++k)
        own[j * p + k] += (z[j] * change(work.level_function, k) + z[k] * change(work.level_function, j)) / 2;
    }
    if (work.first_row + i + 1 < work.rows.first_rows[level + 1]) return;
    for (Index a = 0; a < scores.cols(); ++a) {
      precision.slots().each_before(neighbours, a, [&](Index b, Index slot) {
        shared_curvature[a < work.rows.dense ? triangle_index(work.rows.dense, a, b) : slot] -=
            scores.col(a).dot(scores.col(b));
      });
    }
  });
}

}  // namespace lgm
