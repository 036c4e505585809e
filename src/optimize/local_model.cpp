#include "optimize/local_model.hpp"

#include "core/linalg.hpp"

namespace lgm {
namespace {

Vector diagonal_of(const Matrix& curvature) { return curvature.cols() == 1 ? Vector(curvature) : curvature.diagonal(); }

}  // namespace

LocalModel::LocalModel(const Problem& problem, const Point& point, const Evaluation& at, const Penalty& penalty)
    : size_(point.size()) {
  const double prior = 1 / problem.eta;
  const bool has_kl = problem.loss.objective != Objective::surrogate;
  const Matrix& mean_curvature = at.curvature_in_mean();
  const double ridge = prior + penalty.mean_weight;
  mean_factor_ = (diagonal_of(mean_curvature).array().max(0) + ridge).sqrt();
  if (mean_curvature.cols() > 1) {
    Matrix hessian = mean_curvature;
    hessian.diagonal().array() += ridge;
    if (auto lower = cholesky(std::move(hessian))) mean_factor_ = std::move(*lower);
  }

  // With S = 2 dF/dV, the log determinant aside, the gradient in the root R is SR - R^-T / eta.
  Matrix root_gradient(size_, 0);
  if (point.family == Family::full) {
    Matrix weight = at.curvature;
    if (penalty.curvature.size() > 0) weight += penalty.curvature;
    weight += has_kl ? Matrix(prior * Matrix::Identity(size_, size_)) : 2 * prior * point.covariance();
    root_gradient = product(weight, point.root);
    if (has_kl) {
      root_gradient -= prior * invert(point.root).transpose();
      prepare_full(point.root, weight, mean_curvature, at.rows, prior);
    }
  } else if (point.family == Family::diagonal) {
    const Eigen::ArrayXd variance = point.variances();
    Eigen::ArrayXd weight = diagonal_of(at.curvature);
    if (penalty.curvature.size() > 0) weight += penalty.curvature.col(0).array();
    weight += has_kl ? Eigen::ArrayXd(prior - prior / variance) : 2 * prior * variance;
    root_gradient = weight * point.root.col(0).array();
    const Eigen::ArrayXd beta = variance * diagonal_of(mean_curvature).array().max(0);
    diagonal_compliance_ =
        has_kl ? Eigen::ArrayXd(variance / (2 * ((variance * weight).max(0) + prior + 2 * beta.square() / at.rows)))
               : 1 / (beta / variance + prior);
  }
  gradient_ = joined(at.gradient + ridge * point.mean, root_gradient.reshaped());
}

void LocalModel::prepare_full(const Matrix& root, const Matrix& weight, const Matrix& mean_curvature, double rows,
                              double prior) {
  Spectrum spectrum = symmetric_spectrum(congruence(root, mean_curvature));
  const Eigen::ArrayXd beta = spectrum.values.cwiseMax(1e-12);
  rotation_ = std::move(spectrum.vectors);
  basis_ = product(root, rotation_);
  const Eigen::ArrayXd from_kl =
      basis_.cwiseProduct(product(weight, basis_)).colwise().sum().cwiseMax(prior).transpose();
  share_.resize(size_, size_);
  stiffness_.resize(size_, size_);
  for (Index k = 0; k < size_; ++k) {
    share_.col(k) = beta[k] / (beta + beta[k]);
    stiffness_.col(k) = (from_kl + from_kl[k]) / 2 + 2 * beta * beta[k] / rows;
  }
}

Matrix LocalModel::solve_mean(const Matrix& gradients) const {
  if (mean_factor_.cols() > 1) return solve_from_cholesky(mean_factor_, gradients);
  return mean_factor_.col(0).cwiseAbs2().cwiseInverse().asDiagonal() * gradients;
}

Vector LocalModel::precondition(const Vector& gradient) const {
  const Eigen::Map<const Matrix> of_root(gradient.data() + size_, size_, (gradient.size() - size_) / size_);
  Matrix root_step = of_root;
  if (diagonal_compliance_.size() > 0) {
    root_step = of_root.cwiseProduct(diagonal_compliance_);
  } else if (basis_.size() > 0) {
    const Matrix local = share_.cwiseProduct(inner_product(basis_, product(of_root, rotation_)));
    root_step = outer_product(product(basis_, share_.cwiseProduct(local + local.transpose()).cwiseQuotient(stiffness_)),
                              rotation_);
  } else if (of_root.size() > 0) {
    root_step = solve_mean(of_root);
  }
  return joined(solve_mean(gradient.head(size_)), root_step.reshaped());
}

}  // namespace lgm
