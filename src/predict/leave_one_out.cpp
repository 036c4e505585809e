#include "predict/leave_one_out.hpp"

#include "core/error.hpp"
#include "core/linalg.hpp"
#include "model/terms/glm.hpp"

namespace lgm {
namespace {

/// A row that alone determines a weight has lambda v = 1, but for a wide prior. Unless q is exact, so small a rest is
/// lost in the tolerance of its fit.
constexpr double kLeastRest = 1e-3;

using AddLosses = std::function<void(const Rows&, const Vector& losses, const Vector& weights, Sums)>;

std::vector<double> sum_left_out(Cluster& cluster, const Model& model, const Point& point, const Shard& shard,
                                 int threads, Index size, const AddLosses& add) {
  std::unique_ptr<LatentEvaluator> evaluator;
  cluster.together([&] { evaluator = begin_forecasts(model, point); });
  const Observation observation = model.observation(point);
  const auto make_task = [&]() -> BlockTask {
    return [&, work = std::make_shared<LeaveOneOut>(model, observation, *evaluator)](const Rows& rows, Sums sums) {
      work->compute(rows);
      add(rows, work->losses, Vector::NullaryExpr(rows.count(), [&](Index i) { return observation.weight(rows, i); }),
          sums);
    };
  };
  return sum_over(cluster, shard, shard.own_blocks(), threads, {size, make_task}).values;
}

}  // namespace

void require_sites(const Spec& spec, const std::string& option) {
  const ObjectiveSpec& objective = spec.objective;
  const auto require = [&](bool holds, const char* need) {
    if (!holds) refuse("{} needs {}.\nUse held-out rows instead.", option, need);
  };
  require(spec.model != ModelKind::ctm, "a GLM or a GP");
  require(objective.kind == Objective::elbo || objective.kind == Objective::collapsed, "--objective elbo or collapsed");
  require(objective.covariance == CovarianceForm::full, "a full covariance");
  require(objective.smoothing == 0 && objective.loss == LossKind::log, "the plain log loss");
  require(!objective.max_mean_norm && !objective.min_eigenvalue && !objective.max_eigenvalue &&
              !objective.max_covariance_norm,
          "a q without constraints");
  require(!spec.solver.certifiable, "a q of all the rows, which --certifiable does not fit");
  require(!spec.has_blocks(), "a GP of one latent function");
}

LeaveOneOut::LeaveOneOut(const Model& model, const Observation& observation, const LatentEvaluator& evaluator)
    : observation_(observation),
      panel_(evaluator.make_panel()),
      objective_(observation.has_several_functions() ? Objective::elbo : model.spec().objective.kind),
      eta_(model.spec().eta()),
      counts_copies_(model.spec().data.sampling_weights.empty()),
      inverts_moments_(as_glm(model) != nullptr && as_glm(model)->predictor().has_free_levels()) {}

void LeaveOneOut::compute(const Rows& rows) {
  panel_->forward(rows, cavities);
  observation_.losses(rows, cavities, {objective_}, false, slopes_);
  // A weight counts copies of a row, of which one is left out.
  const Vector copies = Vector::NullaryExpr(
      rows.count(), [&](Index i) { return eta_ * (counts_copies_ ? std::max(observation_.weight(rows, i), 1.0) : 1); });
  if (observation_.has_several_functions()) {
    remove_several_sites(copies);
  } else if (inverts_moments_) {
    invert_moments(rows);
  } else {
    leverages = slopes_.lambda.head(rows.count()).cwiseProduct(cavities.variance).cwiseQuotient(copies);
    const Eigen::ArrayXd rest = 1 - leverages.array();
    cavities.variance.array() /= (rest > (observation_.kind().is_gaussian() ? 0 : kLeastRest)).select(rest, kLeastRest);
    cavities.mean += cavities.variance.cwiseProduct(slopes_.slope.head(rows.count())).cwiseQuotient(copies);
  }
  losses_by_row(observation_, rows, cavities, {Objective::direct}, losses);
}

/// A cavity N(m, v) times the row's likelihood has the mean m - vg and the variance v - v^2 h, for the slope g and the
/// curvature h of its Bayes loss. Their ratio is the site of expectation propagation, which depends little on the
/// cavity. So dividing the row's marginal by it, again and again, finds the cavity that gives that marginal.
void LeaveOneOut::invert_moments(const Rows& rows) {
  constexpr int kSteps = 16;
  const Eigen::ArrayXd mean = cavities.mean;
  const Eigen::ArrayXd variance = cavities.variance.cwiseMax(1e-300);
  const Eigen::ArrayXd copies = Eigen::ArrayXd::NullaryExpr(
      rows.count(), [&](Index i) { return std::max(observation_.weight(rows, i), 1e-300); });
  for (int step = 0; step < kSteps; ++step) {
    observation_.losses(rows, cavities, {Objective::direct}, false, slopes_);
    const Eigen::ArrayXd v = cavities.variance.cwiseMax(1e-300);
    const Eigen::ArrayXd kept = (1 - v * slopes_.curvature.array() / copies).max(kLeastRest);
    const Eigen::ArrayXd site_precision = (1 / kept - 1) / v;
    const Eigen::ArrayXd site_slope =
        site_precision * (mean - cavities.mean.array()) + slopes_.slope.array() / (copies * kept);
    cavities.variance = 1 / (1 / variance - site_precision).max(kLeastRest / variance).max(0.25 / v);
    cavities.mean = mean + cavities.variance.array() * site_slope;
  }
  leverages = 1 - variance / cavities.variance.array();
}

void LeaveOneOut::remove_several_sites(const Vector& copies) {
  VectorMarginals& latent = cavities.several;
  const Index count = latent.functions();
  const auto of_row = [&](const Matrix& packed, Index i) -> Matrix {
    return Matrix::NullaryExpr(
        count, count, [&](Index k, Index l) { return packed(i, latent.place(std::max(k, l), std::min(k, l))); });
  };
  leverages.resize(latent.means.rows());
  for (Index i = 0; i < leverages.size(); ++i) {
    const Matrix covariance = of_row(latent.covariances, i);
    Matrix hat = product(covariance, of_row(slopes_.several.lambdas, i)) / copies[i];
    leverages[i] = hat.trace();
    const Matrix identity = Matrix::Identity(count, count);
    if (leverages[i] > 1 - kLeastRest && log_abs_determinant(identity - hat) < std::log(kLeastRest))
      hat *= (1 - kLeastRest) / leverages[i];
    const Matrix wider = product(invert(identity - hat), covariance);
    latent.means.row(i) += slopes_.several.slopes.row(i).lazyProduct(wider) / copies[i];
    for (Index k = 0; k < count; ++k) {
      for (Index l = 0; l <= k; ++l) latent.covariances(i, latent.place(k, l)) = wider(k, l);
    }
  }
}

MeanLoss leave_one_out_risk(Cluster& cluster, const Model& model, const Point& point, const Shard& shard, int threads) {
  const std::vector<double> totals =
      sum_left_out(cluster, model, point, shard, threads, 3,
                   [](const Rows& /*rows*/, const Vector& losses, const Vector& weights, Sums sums) {
                     add_each(sums, std::array{weights.sum(), weights.dot(losses), weights.dot(losses.cwiseAbs2())});
                   });
  const double copies = totals[0];
  const double mean = totals[1] / copies;
  return {mean, copies > 1 ? std::sqrt(std::max(totals[2] / copies - square(mean), 0.0) / (copies - 1)) : kNaN};
}

BinnedLosses leave_one_out_bins(Cluster& cluster, const Model& model, const Point& point, const Shard& shard,
                                int threads) {
  const std::vector<double> totals =
      sum_left_out(cluster, model, point, shard, threads, 2 * kLossBins,
                   [](const Rows& rows, const Vector& losses, const Vector& weights, Sums sums) {
                     for (Index i = 0; i < rows.count(); ++i)
                       BinnedLosses::add(sums, rows.global_number(i), weights[i] * losses[i], weights[i]);
                   });
  return {as_vector(totals).head(kLossBins), as_vector(totals).tail(kLossBins)};
}

}  // namespace lgm
