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
  /// A'g, and then A' dg/dphi for each parameter. Free-form levels add the same for their grouping's theta.
  BlockVectors slopes;
  BlockValues curvature;    ///< H = A' diag(lambda) A
  Matrix level_covariance;  ///< The levels' own blocks of V, as the moments that `level_squares` gives.
  /// The gradient in the terms' theta through the kernels between the rows and a GP's inducing inputs.
  Vector through_rows;
  /// For each GP, the sum of 2 (d loss / d s) aa' over its features a, where s is the conditional variance.
  std::vector<Matrix> conditional_squares;
  // Under free-form levels, `parameter_curvature` is FreeLevels::information, and these are as there.
  Matrix own_moments;
  Vector idle_gradient;
  BlockVectors tilt;  ///< Under Jeffreys' prior: A' times its part of the rows' slopes.
  Vector watched;     ///< The totals of a ScoreWatcher.
};

enum class PassKind {
  start,  ///< Takes q to have no spread, and gives H the absolute value of each row's curvature.
  whole,
  gaussian,  ///< Leaves out H, which is known, and all of V: the rows' variances add up to tr(HV).
  /// Under free-form levels, gives the H for which Q + H is the inverse of the weights' covariance by linear response.
  response,
};

/// What a point has beyond a Gaussian q under a Gaussian prior. Newton adds each once the plain fit is near.
struct Refinements {
  bool has_free_levels = false;
  bool has_jeffreys_prior = false;
  bool has_ridge = false;  ///< Whether a known H is raised on its diagonal, since its rounding left it indefinite.

  bool operator==(const Refinements&) const = default;
  static void fields(auto& self, auto visit) {
    visit("has_free_levels", self.has_free_levels);
    visit("has_jeffreys_prior", self.has_jeffreys_prior);
    visit("has_ridge", self.has_ridge);
  }
};

/// Adds to sums of its own from each batch's slopes, which have a row for each row: one column for each latent
/// function, and then one for each parameter of the observation.
struct ScoreWatcher {
  Index size = 0;
  std::function<void(const Rows& rows, const Design& design, const Matrix& slopes, Span sums)> add = {};
};

struct PassInput {
  const ChunkedRows& rows;
  const BlockPrecision& precision;
  const SharedCovariance& covariance;
  Refinements refinements = {};
  std::vector<Matrix> level_slopes = {};  ///< As FreeLevelModel::prior_slopes.
  /// Under Jeffreys' prior: the vectors z for which the sum of (a'z)^2 is the part of a row's variance that its fixed
  /// effects explain. There are none if that is the whole.
  BlockVectors of_fixed = {};
  ScoreWatcher watcher = {};
};

/// `mean` has the weights themselves, and not their deviations from the prior mean.
ProfileSums sum_rows(const PassInput& input, const Model& model, const Problem& problem, const Vector& theta,
                     const BlockVectors& mean, PassKind kind);

}  // namespace lgm
