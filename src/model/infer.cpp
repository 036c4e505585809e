#include "model/infer.hpp"

#include "core/linalg.hpp"
#include "loss/special.hpp"
#include "model/terms/glm.hpp"

namespace lgm {
namespace {

constexpr Index kMostWeightsForAnyRows = 2000;

/// A row has the further variance `unweighted`, with the slopes `unweighted_slopes` in the terms' theta, and its
/// `noises`.
Vector satterthwaite(const Model& model, const Point& point, const Posterior& q, const Design& rows,
                     const Vector& unweighted, const Matrix& unweighted_slopes, const Vector& noises) {
  const Glm* glm = as_glm(model);
  const LinearPredictor& predictor = glm->predictor();
  const Vector theta = model.latent_point({.theta = point.theta}).theta;
  const Matrix contrasts = rows.as_matrix(predictor.size());
  const Matrix z = q.solve(contrasts);
  Vector of_prior = Vector::Zero(z.rows());
  Matrix of_slopes = Matrix::Zero(theta.size(), z.rows());
  for (const PlacedTerm& term : predictor.terms()) {
    const Matrix quadratics =
        term.prior.quadratics(term.theta.of(entries(theta)), z.middleCols(term.weights.first, term.weights.size));
    of_prior += quadratics.col(0);
    of_slopes.middleRows(term.theta.first, term.theta.size) = quadratics.rightCols(term.theta.size).transpose();
  }
  if (unweighted_slopes.size() > 0) of_slopes -= unweighted_slopes;
  return Vector::NullaryExpr(z.rows(), [&](Index i) {
    const double variance = contrasts.row(i).dot(z.row(i)) + unweighted[i] + noises[i];
    return glm->uncertainty().dof(model.spec(), variance, of_prior[i] + unweighted[i], of_slopes.col(i));
  });
}

/// Marks the sums whose value depends on which of some aliased columns were left out.
void mark_not_estimable(const LinearPredictor& predictor, const Rows& rows, const Vector& shares,
                        VectorMarginals& latent) {
  constexpr double kRounding = 1e-6;
  for (const PlacedTerm& term : predictor.fixed_terms()) {
    const Matrix errors = term.fixed->alias_errors(rows);
    for (Index i = 0; errors.size() > 0 && i < latent.means.rows(); ++i) {
      if ((shares.transpose() * errors.middleRows(i * shares.size(), shares.size())).cwiseAbs().maxCoeff() > kRounding)
        latent.covariances.row(i).setConstant(kNaN);
    }
  }
}

}  // namespace

Vector degrees_of_freedom(const Model& model, const Point& point, const LinearForm& form, const PredictorPart& part,
                          const Rows& rows, const Vector& noises) {
  constexpr double kShift = 1e-4;
  const Glm* glm = as_glm(model);
  if (glm == nullptr || !glm->uncertainty().gives_dof() || glm->size() > kMostWeightsForAnyRows)
    return Vector::Constant(rows.count(), kInfinity);
  const Design design = form.design(rows, 0);
  const Vector theta = model.latent_point({.theta = point.theta}).theta;
  Matrix slopes = Matrix::Zero(theta.size(), rows.count());
  for (Index k = 0; design.unseen.any() && k < theta.size(); ++k) {
    for (const double side : {-1, 1}) {
      const Vector moved = theta + side * kShift * Vector::Unit(theta.size(), k);
      Design at;
      glm->predictor().design(rows, entries(moved), {.dense = design.dense.cols(), .part = part, .function = 0}, at);
      slopes.row(k) += side / (2 * kShift) * at.unseen.col(0);
    }
  }
  return satterthwaite(model, point, *form.at_fixed_theta, design, design.unseen, slopes, noises);
}

LinearEstimates infer(const Model& model, const Point& point, const LinearForm& form, const Rows& rows,
                      const Vector& shares, bool is_for_few_rows) {
  std::vector<Design> designs = form.designs(rows);
  for (Design& each : designs) each = each.summed(shares);
  LinearEstimates out{form.marginals(designs, shares.sum()),
                      Matrix::Constant(designs[0].rows(), form.functions, kInfinity)};
  VectorMarginals& latent = out.latent;
  for (const auto& [function, process] : form.residuals) {
    const Vector variances = process.variances(rows, shares);
    for (Index k = 0; k < form.functions; ++k) {
      if (form.is_independent() || k == function) latent.covariances.col(latent.place(k, k)) += variances;
    }
  }

  const Glm* glm = as_glm(model);
  if (glm == nullptr) return out;
  for (Index k = 0; k < form.functions; ++k) {
    const JointNormal unseen = form.unseen(rows, k, true);
    const Matrix covariance = unseen.normals > 0 ? unseen.covariance() : Matrix();
    for (Index first = 0, each = shares.size(); first < covariance.rows(); first += each)
      latent.covariances(first / each, latent.place(k, k)) +=
          shares.dot(covariance.block(first, first, each, each) * shares);
  }
  mark_not_estimable(glm->predictor(), rows, shares, latent);
  const ThetaUncertainty& uncertainty = glm->uncertainty();
  if (!uncertainty.gives_dof()) return out;
  const Vector none = Vector::Zero(latent.means.rows());
  const Index parameters = model.observation_size();
  for (Index k = 0; k < form.functions; ++k) {
    if (is_for_few_rows || glm->size() <= kMostWeightsForAnyRows)
      out.dof.col(k) = satterthwaite(model, point, *form.at_fixed_theta, designs[k], none, {}, none);
    if (uncertainty.responding == 0 || parameters == 0) continue;
    const Matrix root = uncertainty.theta_root(parameters);
    out.with_parameters.push_back(
        product(designs[k].times(uncertainty.spread.topRows(uncertainty.responding)), root.leftCols(parameters)));
  }
  return out;
}

double interval_reach(double probability, double dof) {
  if (std::isnan(probability)) return kNaN;
  return std::isfinite(dof) ? student_quantile(dof, (1 + probability) / 2) : normal_quantile((1 + probability) / 2);
}

}  // namespace lgm
