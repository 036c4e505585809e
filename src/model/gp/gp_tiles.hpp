// The root's products in a GP's step, as jobs whose tiles the ranks share. L is the factor of InducingFactor, and
// V = RR' is q's covariance, with R upper triangular. Each product of matrices takes M^3 operations.
#pragma once

#include "model/gp/gp_evaluator.hpp"

namespace lgm {

/// k(Z, Z), on and below the diagonal.
Matrix inducing_covariance(const GpShape& shape, const Vector& theta);

/// k(Z_to, Z) weights, with the kernel and Z of `theta`, and Z_to of `to`.
Matrix values_at_inducing(const GpShape& shape, const Vector& theta, const Vector& to, const Matrix& weights);

/// out = (V - I) L^-1.
void excess_times_inverse(const ConstMatrixRef& cov_factor, const Matrix& inverse, MatrixRef out);

/// Adds (V - I) G to `sum`, on and below the diagonal. Entries above it change too, and are of no use.
void add_excess_times(const ConstMatrixRef& cov_factor, const ConstMatrixRef& curvature, Matrix& sum);

/// L^-T T L^-1, for the lower triangle T of `lower`.
Matrix unwhitened(const Matrix& inverse, const Matrix& lower);

/// Adds to `d_theta` what follows from the gradient S + S' in k(Z, Z), where S is `half`. `d_values` has no rows, or is
/// the gradient in k(Z_to, Z) kernel_weights at Z_to = Z, which then acts on Z_to.
void add_covariance_gradient(const GpShape& shape, const Vector& theta, const Matrix& half,
                             const ConstMatrixRef& kernel_weights, const Matrix& d_values, Vector& d_theta);

}  // namespace lgm
