// What a model and a likelihood exchange when each row has several latent functions.
#pragma once

#include "core/matrix.hpp"

namespace lgm {

/// The distribution of each row's vector of latent functions.
struct VectorMarginals {
  Matrix means;
  /// A column for each pair of functions, in the order of `triangle_index`. If the functions are independent,
  /// only their variances. A GP's conditional variance is included.
  Matrix covariances;

  [[nodiscard]] Index functions() const { return means.cols(); }
  [[nodiscard]] bool has(Index k, Index l) const { return k == l || covariances.cols() > functions(); }
  /// The column of a pair with k >= l.
  [[nodiscard]] Index place(Index k, Index l) const {
    return covariances.cols() > functions() ? triangle_index(functions(), k, l) : k;
  }
};

/// Each row's loss and its derivatives, laid out as in VectorMarginals.
struct VectorSlopes {
  Vector values;
  Matrix slopes;
  Matrix lambdas;     ///< The symmetric matrix 2 d loss / d covariance.
  Matrix curvatures;  ///< Positive semidefinite and near the Hessian in the means. Only a Bayes loss has it.

  void resize(const VectorMarginals& latent, bool is_bayes) {
    values.resize(latent.means.rows());
    slopes.resizeLike(latent.means);
    lambdas.resizeLike(latent.covariances);
    curvatures.resize(lambdas.rows(), is_bayes ? lambdas.cols() : 0);
  }
  /// For a Gibbs loss, lambda is that Hessian.
  [[nodiscard]] const Matrix& curvatures_in_mean() const { return curvatures.size() > 0 ? curvatures : lambdas; }
};

}  // namespace lgm
