#include "optimize/local_model.hpp"

#include "core/linalg.hpp"

namespace lgm {

LocalModel::LocalModel(const Problem& problem, const Point& point, const Evaluation& at, const Penalty& penalty)
    : size_(point.size()) {
  if (point.blocks() > 1) {
    for (Index k = 0; k < point.blocks(); ++k) blocks_.emplace_back(problem, point.block(k), at.block(k), penalty);
    gradient_ = join_blocks([&](Index k) { return std::move(blocks_[k].gradient_); });
    return;
  }
  const double prior = 1 / problem.eta;
  const bool has_kl = problem.loss.objective != Objective::surrogate;
  const Curvature& mean_curvature = at.curvature_in_mean();
  const double ridge = prior + penalty.mean_weight;
  mean_scales_ = (mean_curvature.diagonal().array().max(0) + ridge).sqrt();
  if (mean_curvature.has_off_diagonal()) {
    Matrix hessian = mean_curvature.dense();
    hessian.diagonal().array() += ridge;
    mean_factor_ = cholesky(std::move(hessian));
  }

  // With S = 2 dF/dV, the log determinant aside, the gradient in the factor R is SR - R^-T / eta.
  Matrix factor_gradient(size_, 0);
  if (point.form == CovarianceForm::full) {
    Matrix weight = at.curvature.dense();
    if (penalty.curvature.size() > 0) weight += penalty.curvature;
    weight += has_kl ? Matrix(prior * Matrix::Identity(size_, size_)) : 2 * prior * point.covariance();
    factor_gradient = product(weight, point.cov_factor);
    if (has_kl) {
      factor_gradient -= prior * invert(point.cov_factor).transpose();
      prepare_full(point.cov_factor, weight, mean_curvature.dense(), at.rows, prior);
    }
  } else if (point.form == CovarianceForm::diagonal) {
    const Eigen::ArrayXd variance = point.variances();
    Eigen::ArrayXd weight = at.curvature.diagonal();
    if (penalty.curvature.size() > 0) weight += penalty.curvature.col(0).array();
    weight += has_kl ? Eigen::ArrayXd(prior - prior / variance) : 2 * prior * variance;
    factor_gradient = weight * point.cov_factor.col(0).array();
    const Eigen::ArrayXd beta = variance * mean_curvature.diagonal().array().max(0);
    diagonal_compliance_ =
        has_kl ? Eigen::ArrayXd(variance / (2 * ((variance * weight).max(0) + prior + 2 * beta.square() / at.rows)))
               : 1 / (beta / variance + prior);
  }
  gradient_ = joined(at.gradient + ridge * point.mean, factor_gradient.reshaped());
}

void LocalModel::prepare_full(const Matrix& cov_factor, const Matrix& weight, const Matrix& mean_curvature, double rows,
                              double prior) {
  constexpr double kLeastCurvature = 1e-12;  // It keeps the shares below from being 0 / 0.
  Spectrum spectrum = symmetric_spectrum(congruence(cov_factor, mean_curvature));
  const Eigen::ArrayXd beta = spectrum.values.cwiseMax(kLeastCurvature);
  rotation_ = std::move(spectrum.vectors);
  basis_ = product(cov_factor, rotation_);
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
  if (mean_factor_) return solve_from_cholesky(*mean_factor_, gradients);
  return mean_scales_.cwiseAbs2().cwiseInverse().asDiagonal() * gradients;
}

Vector LocalModel::join_blocks(const std::function<Vector(Index)>& of) const {
  const Index each = blocks_[0].size_;
  Vector all(size_ * (1 + each));
  for (Index k = 0; k < std::ssize(blocks_); ++k) {
    const Vector part = of(k);
    all.segment(k * each, each) = part.head(each);
    all.segment(size_ + k * each * each, each * each) = part.tail(each * each);
  }
  return all;
}

Vector LocalModel::precondition(const Vector& gradient) const {
  if (!blocks_.empty()) {
    return join_blocks([&, each = blocks_[0].size_](Index k) {
      return blocks_[k].precondition(
          joined(gradient.segment(k * each, each), gradient.segment(size_ + k * each * each, each * each)));
    });
  }
  const Eigen::Map<const Matrix> of_factor(gradient.data() + size_, size_, (gradient.size() - size_) / size_);
  Matrix factor_step = of_factor;
  if (diagonal_compliance_.size() > 0) {
    factor_step = of_factor.cwiseProduct(diagonal_compliance_);
  } else if (basis_.size() > 0) {
    const Matrix local = share_.cwiseProduct(inner_product(basis_, product(of_factor, rotation_)));
    factor_step = outer_product(
        product(basis_, share_.cwiseProduct(local + local.transpose()).cwiseQuotient(stiffness_)), rotation_);
  } else if (of_factor.size() > 0) {
    factor_step = solve_mean(of_factor);
  }
  return joined(solve_mean(gradient.head(size_)), factor_step.reshaped());
}

}  // namespace lgm
