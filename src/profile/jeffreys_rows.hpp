// What Jeffreys' prior adds to a pass over the rows.
#pragma once

#include "profile/level_rows.hpp"

namespace lgm {

inline constexpr double kNarrowing = 0.1;

/// The vectors of PassInput::of_fixed.
struct FixedEffectRoots {
  Matrix shared;  ///< As columns.
  const Matrix& local;
};

/// Jeffreys' prior adds -v dg/dv to a row's slope g, where v is the variance that the fixed effects explain. For that
/// derivative, these are the marginals with the share kNarrowing of v taken off.
template <class BlockOf>
Marginals narrowed_marginals(Marginals narrowed, bool is_several, const FixedEffectRoots& roots, LevelRows& work,
                             BlockOf block_of) {
  MatrixRef covariances = covariances_of(narrowed, is_several);
  if (roots.shared.cols() == 0) covariances *= 1 - kNarrowing;
  for (Index j = 0; j < roots.shared.cols(); ++j) {
    Matrix root = Matrix::Zero(work.batch->design.rows(), work.rows.functions.count);
    work.panel.add_products(work.batch->design, roots.shared.col(j).data(), root);
    work.each_with_level(block_of, [&](const auto& row) {
      for (Index a = 0; a < row.count(); ++a)
        root(row.i, work.level_function) += row.z[a] * roots.local(j, row.weight + a);
    });
    for (Index k = 0; k < root.cols(); ++k) {
      for (Index l = 0; l <= k; ++l)
        covariances.col(work.panel.place(k, l)) -= kNarrowing * root.col(k).cwiseProduct(root.col(l));
    }
  }
  if (!is_several) covariances = covariances.cwiseMax(0);
  return narrowed;
}

}  // namespace lgm
