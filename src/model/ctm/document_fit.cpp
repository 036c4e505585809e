#include "model/ctm/document_fit.hpp"

#include "core/linalg.hpp"

namespace lgm {
namespace {

constexpr double kLongestMove = 2;  // The largest change of any logit in one step.
constexpr Index kMostDocumentSteps = 200;
constexpr double kShortestStep = 1e-4;

}  // namespace

DocumentFit::DocumentFit(const TopicModel& model, TopicLoss loss, double eta)
    : loss_(loss),
      eta_(eta),
      prior_(model.prior()),
      precision_(invert_from_cholesky(prior_.cov_factor)),
      half_log_determinant_(prior_.cov_factor.diagonal().array().log().sum()) {}

double DocumentFit::divergence(const Gaussian& q) const {
  const Vector offset = q.mean - prior_.mean;
  const double spread =
      product(precision_, q.cov_factor).cwiseProduct(q.cov_factor).sum() + offset.dot(precision_ * offset);
  return (spread - static_cast<double>(offset.size())) / 2 + half_log_determinant_ -
         q.cov_factor.diagonal().array().log().sum();
}

MeanAndCovariance DocumentFit::stepped(const Gaussian& q, const TopicSlopes& slopes, double length) const {
  // `excess` is E, the target precision minus the current one, in coordinates in which the current one is I.
  Matrix excess = inner_product(q.cov_factor, product(precision_, q.cov_factor) + eta_ * slopes.cov_factor);
  excess.diagonal().array() -= 1;
  mirror_lower(excess);
  if (loss_ == TopicLoss::mean_field) excess = Matrix(excess.diagonal().asDiagonal());
  excess *= length / 2;
  Matrix ratio = excess + product(excess, excess) / 2;  // I + E + E^2 / 2 is positive definite for any E.
  ratio.diagonal().array() += 1;
  MeanAndCovariance next{q.mean};
  auto lower = cholesky(ratio);
  next.covariance = outer_square(lower ? outer_product(q.cov_factor, invert_lower(std::move(*lower))) : q.cov_factor);

  const Vector gradient = precision_ * (q.mean - prior_.mean) + eta_ * slopes.mean;
  Vector move = next.covariance * gradient;
  if (slopes.curvature.size() > 0) {
    const auto hessian = cholesky(precision_ + eta_ * slopes.curvature);
    if (hessian) move = solve_from_cholesky(*hessian, gradient);
  }
  next.mean -= length * move / std::max(1.0, move.cwiseAbs().maxCoeff() / kLongestMove);
  return next;
}

Gaussian DocumentFit::descend(Gaussian q, TopicLoss loss, DocumentLoss& document, const Matrix& points,
                              double tolerance) const {
  TopicSlopes slopes;
  TopicSlopes next_slopes;
  double objective = document.evaluate(loss, q, points, &slopes) + divergence(q) / eta_;
  double length = 1;
  for (Index step = 0, small_gains = 0; step < kMostDocumentSteps && small_gains < 2 && length > kShortestStep;
       ++step) {
    auto [mean, covariance] = stepped(q, slopes, length);
    auto next = Gaussian::from(std::move(mean), std::move(covariance));
    const double found =
        next ? document.evaluate(loss, *next, points, &next_slopes) + divergence(*next) / eta_ : kInfinity;
    if (!next || !(found <= objective)) {
      length /= 2;
      continue;
    }
    small_gains = objective - found < tolerance * length ? small_gains + 1 : 0;
    objective = found;
    q = std::move(*next);
    std::swap(slopes, next_slopes);
    length = std::min(1.0, 1.5 * length);
  }
  return q;
}

Gaussian DocumentFit::solve(DocumentLoss& document, const Matrix& points, double tolerance) const {
  if (document.words().empty()) return prior_;
  Gaussian q{prior_.mean, 0.3 * prior_.cov_factor};
  if (loss_ == TopicLoss::mean_field) q.cov_factor = Matrix(q.cov_factor.diagonal().asDiagonal());
  // `direct` has flat regions, where an unused topic can trade mean for variance. So it starts from the posterior.
  if (loss_ == TopicLoss::direct) q = descend(std::move(q), TopicLoss::collapsed, document, points, 100 * tolerance);
  return descend(std::move(q), loss_, document, points, tolerance);
}

}  // namespace lgm
