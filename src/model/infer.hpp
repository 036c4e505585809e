#pragma once

#include "model/linear_form.hpp"
#include "model/model.hpp"

namespace lgm {

/// What a fit says of linear functions of f, such as marginal means and contrasts.
struct LinearEstimates {
  VectorMarginals latent;
  /// For each row and function, the degrees of freedom of the t distribution that allows for the uncertainty of theta.
  Matrix dof;
};

struct InferenceOptions {
  /// Whether the variances grow by what the likelihood's own parameters leave uncertain, as the coefficients' do.
  bool adds_likelihood = true;
  /// Allowing for theta takes one solve a row. A large model affords it only for a few rows.
  bool is_for_few_rows = false;
};

/// For each sum of `shares.size()` consecutive rows, with those multiples. An effect without a weight, such as that of
/// a new group, counts as zero. `form` is of the model at `point`.
LinearEstimates infer(const Model& model, const Point& point, const LinearForm& form, const Rows& rows,
                      const Vector& shares, InferenceOptions options);

/// LinearEstimates::dof for the rows of one function of a model's q.
Vector degrees_of_freedom(const Model& model, const Point& point, const Posterior& q, const Design& rows,
                          bool is_for_few_rows);

/// How many sds a central interval of this probability reaches to each side. NaN if the probability is.
double interval_reach(double probability, double dof);

}  // namespace lgm
