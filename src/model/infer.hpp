#pragma once

#include "model/linear_form.hpp"
#include "model/model.hpp"

namespace lgm {

/// What a fit says of linear functions of f, such as marginal means and contrasts.
struct LinearEstimates {
  VectorMarginals latent;
  /// For each row and function, the degrees of freedom of the t distribution that allows for the uncertainty of theta.
  Matrix dof;
  /// For each function, each row's covariance with the likelihood's parameters. It is empty if those count as known.
  std::vector<Matrix> with_parameters = {};
};

/// For each sum of `shares.size()` consecutive rows, with those multiples. The effect of
/// a new group counts as zero, and a sum that is not estimable has the variance NaN. `form` is of the model at
/// `point`. Degrees of freedom take one solve a row, which a large model affords only `is_for_few_rows`.
LinearEstimates infer(const Model& model, const Point& point, const LinearForm& form, const Rows& rows,
                      const Vector& shares, bool is_for_few_rows);

/// LinearEstimates::dof for the predictions of a GLM of one function, in which a new group has its prior. With
/// `noises`, they are those of gaussian targets that have these noise variances.
Vector degrees_of_freedom(const Model& model, const Point& point, const LinearForm& form, const PredictorPart& part,
                          const Rows& rows, const Vector& noises);

/// How many sds a central interval of this probability reaches to each side. NaN if the probability is.
double interval_reach(double probability, double dof);

}  // namespace lgm
