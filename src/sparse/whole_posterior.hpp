// Between the ranks' parts of a sparse q and the whole of it, as a run file holds it. All of it is collective.
#pragma once

#include "model/additive/moments.hpp"
#include "model/additive/sparse_q.hpp"
#include "sparse/sparse_newton.hpp"

namespace lgm {

/// This rank's part of a stored point. Without `q`, the curvature is zero.
SparsePoint own_part(const SparseObjective& objective, const Point& point, const SparseQ* q);

// Only the root gets the results of these three.
Vector gather_mean(const SparseObjective& objective, const SparsePoint& point);
SparseQ gather_precision(const SparseObjective& objective, const SparsePoint& point);
FitMoments gather_moments(SparseObjective& objective, SparseNewton& optimizer);

}  // namespace lgm
