// What Jeffreys' prior adds to a pass over the rows.
#pragma once

#include "profile/block_vectors.hpp"
#include "profile/level_rows.hpp"

namespace lgm {

inline constexpr double kNarrowing = 0.1;

/// Jeffreys' prior adds -v dg/dv to a row's slope g, where v is the variance that the fixed effects explain. For that
/// derivative, these are the marginals with the share kNarrowing of v taken off. `roots` is PassInput::of_fixed.
template <class BlockOf>
Marginals narrowed_marginals(Marginals narrowed, bool is_several, const BlockVectors& roots, LevelRows& work,
                             BlockOf block_of) {
  MatrixRef covariances = covariances_of(narrowed, is_several);
  if (roots.count() == 0) {
    covariances *= 1 - kNarrowing;
  } else {
    std::vector<Matrix> root = work.panel.products(roots.shared);
    work.each_with_level(block_of, [&](const auto& row) {
      for (Index a = 0; a < row.count(); ++a)
        root[work.level_function].col(row.i) += row.z[a] * roots.local.col(row.weight + a);
    });
    for (Index k = 0; k < std::ssize(root); ++k) {
      for (Index l = 0; l <= k; ++l)
        covariances.col(work.panel.place(k, l)) -=
            kNarrowing * root[k].cwiseProduct(root[l]).colwise().sum().transpose();
    }
  }
  if (!is_several) covariances = covariances.cwiseMax(0);
  return narrowed;
}

}  // namespace lgm
