// One pass over the rows at a q that is held by its precision. Every function is collective.
#pragma once

#include "model/model.hpp"
#include "optimize/problem.hpp"
#include "profile/block_precision.hpp"

namespace lgm {

/// The sums are all times eta. Evaluation defines g and lambda, and phi are the observation's parameters.
struct ProfileSums {
  double loss = 0;
  double rows = 0;  ///< The sum of their weights, which is not times eta.
  Vector d_parameters;
  Matrix parameter_curvature;  ///< d^2 loss / d phi^2 at q's mean alone.
  BlockVectors slopes;         ///< A'g, and then A' dg/dphi for each parameter.
  BlockValues curvature;       ///< H = A' diag(lambda) A
  Matrix level_covariance;     ///< The sum of the levels' own blocks of V.
  /// The gradient in the terms' theta through the kernels between the rows and a GP's inducing inputs.
  Vector through_rows;
  /// For each GP, the sum of 2 (d loss / d s) aa' over its features a, where s is the conditional variance.
  std::vector<Matrix> conditional_squares;
};

enum class PassKind {
  start,  ///< Takes q to have no spread, and gives H only the positive part of each row's curvature.
  whole,
  gaussian,  ///< Leaves out H, which is known, and the rows' variances, whose weighted sum is tr(HV).
};

struct PassInput {
  const ChunkedRows& rows;
  const BlockPrecision& precision;
  const SharedCovariance& covariance;
};

/// `mean` has the weights themselves, and not their deviations from the prior mean.
ProfileSums sum_rows(const PassInput& input, const Model& model, const Problem& problem, const Vector& theta,
                     const BlockVectors& mean, PassKind kind);

/// Each of this rank's levels' own blocks of V, side by side.
Matrix level_covariances(const PassInput& input);

}  // namespace lgm
