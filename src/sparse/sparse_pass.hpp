// One pass over the rows at a sparse q. Every function is collective.
#pragma once

#include "model/model.hpp"
#include "sparse/block_precision.hpp"

namespace lgm {

/// The sums are all times eta. With the rows' g and lambda as in Evaluation, and the observation's parameters phi:
struct SparseSums {
  double loss = 0;
  double rows = 0;  ///< It is the sum of their weights, and not times eta.
  Vector d_parameters;
  Matrix parameter_curvature;  ///< It is d^2 loss / d phi^2 at q's mean alone.
  BlockVectors slopes;         ///< They are A'g, and then A' dg/dphi for each parameter.
  BlockValues curvature;       ///< It is H = A' diag(lambda) A.
  Matrix level_covariance;     ///< It is the sum of the levels' own blocks of V.
};

enum class SparsePassKind {
  start,  ///< It takes q to have no spread, and H has only the positive part of each row's curvature.
  whole,
  gaussian,  ///< It leaves out H, which is known, and the rows' variances, whose weighted sum is tr(HV).
};

struct SparsePassInput {
  const ChunkedRows& rows;
  const BlockPrecision& precision;
  const SharedCovariance& covariance;
};

/// `mean` has the weights themselves, and not their deviations from the prior mean.
SparseSums sum_rows(const SparsePassInput& input, const Model& model, const Vector& theta, const BlockVectors& mean,
                    SparsePassKind kind);

/// Each of this rank's levels' own blocks of V, side by side.
Matrix level_covariances(const SparsePassInput& input);

}  // namespace lgm
