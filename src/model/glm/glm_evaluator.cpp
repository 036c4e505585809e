#include "model/glm/glm_evaluator.hpp"

#include "core/linalg.hpp"

namespace lgm {

GlmEvaluator::GlmEvaluator(const Design& of, const Prior& under, bool full_curvature, const Query& query,
                           const Point& at)
    : design(of), prior(under), point(at), is_full(full_curvature), wants_theta(query.wants_theta_gradient()) {
  sds = prior.sds(point.theta);
  mean = prior.mean() + prior.unwhitened(sds, point.mean);
  group_variances = (2 * point.theta).array().exp();
  if (is_full && point.form != CovarianceForm::point) {
    cov_factor = prior.unwhitened(sds, point.in_form(CovarianceForm::full).cov_factor);
    if (!design.is_dense()) {
      covariance = outer_square(cov_factor);
      with_dense.setZero(padded_width(), design.size);
      with_dense.topRows(design.dense) = covariance.topRows(design.dense);
    }
  } else {
    variances = point.variances().cwiseProduct(sds.cwiseAbs2());
  }
  const Index curvature_size = is_full ? triangle_size(design.size) : design.size;
  gradient = layout.add(query.wants_q_gradient(), design.size);
  curvature = layout.add(query.wants_q_gradient(), curvature_size);
  mean_curvature = layout.add(query.with_mean_curvature, curvature_size);
  unseen_gradient = layout.add(wants_theta, prior.group_count());
}

/// Rounding the curvature changes V by about epsilon times the largest variance inflation, V_jj (V^-1)_jj.
bool GlmEvaluator::try_single(double /*resolution*/) {
  constexpr double kMostError = 1e-4;
  if (cov_factor.size() == 0) return false;
  const double inflation = cov_factor.rowwise()
                               .squaredNorm()
                               .cwiseProduct(invert(cov_factor).colwise().squaredNorm().transpose())
                               .maxCoeff();
  const double error = std::numeric_limits<float>::epsilon() * inflation;
  const Eigen::ArrayXd spread = cov_factor.rowwise().norm();
  const bool is_in_range = (spread > 1e-10 && spread < 1e10).all();  // Unstandardised columns may be of any size.
  single_error = error < kMostError && is_in_range ? error : 0;
  return single_error > 0;
}

void GlmEvaluator::finish(ConstSpan totals, Evaluation& out) const {
  const auto whiten = [&](ConstSpan packed) {
    if (!is_full) return Curvature::from_diagonal(as_vector(packed).cwiseProduct(sds.cwiseAbs2()));
    return Curvature::from_dense(
        prior.whitened(sds, prior.whitened(sds, unpack_triangle(packed, design.size)).transpose()));
  };
  out.rounding = single_error * static_cast<double>(design.size);
  out.gradient = prior.whitened(sds, as_vector(gradient.of(totals)));
  out.curvature = whiten(curvature.of(totals));
  if (mean_curvature) out.mean_curvature = whiten(mean_curvature.of(totals));
  if (!wants_theta) return;
  // d loss / d log sd_j = m_j (sum g a)_j + (VG)_jj
  Vector by_weight = point.mean.cwiseProduct(out.gradient);
  if (is_full) {
    by_weight += point.covariance().cwiseProduct(out.curvature.dense()).rowwise().sum();
  } else {
    by_weight += point.variances().cwiseProduct(out.curvature.diagonal());
  }
  out.theta_gradient = as_vector(unseen_gradient.of(totals));
  for (Index j = 0; j < design.size; ++j) {
    if (prior.groups()[j] >= 0) out.theta_gradient[prior.groups()[j]] += by_weight[j];
  }
}

}  // namespace lgm
