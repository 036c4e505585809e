#include "predict/pareto.hpp"

#include <algorithm>
#include "core/linalg.hpp"
#include "core/random.hpp"
#include "model/linear_form.hpp"
#include "model/terms/linear_predictor.hpp"
#include "predict/forecast.hpp"

namespace lgm {

Vector log_importance_weights(Cluster& cluster, const Model& model, const Point& point, const Shard& shard, Index draws,
                              int threads) {
  const Random random(model.spec().solver.seed, Purpose::weight_draws);
  const Matrix normals =
      Matrix::NullaryExpr(draws, point.size(), [&](Index draw, Index j) { return random.normal(j, draw); });
  const LinearForm form = model.latent().linear_form(model.latent_point(point), {});
  const Matrix weights = (form.at_fixed_theta ? form.at_fixed_theta : form.blocks[0])
                             ->draws([&](Index /*first*/, Index /*count*/) -> const Matrix& { return normals; });
  const Observation observation = model.observation(point);
  const auto add_block = [&](const Rows& rows, Sums sums) {
    std::vector<Matrix> latent;
    for (const Design& design : form.designs(rows)) latent.push_back(design.times(weights));
    Forecaster forecaster(observation, model.schema());
    Matrix f(rows.count(), form.functions);
    RowSlopes slopes;
    for (Index draw = 0; draw < draws; ++draw) {
      for (Index k = 0; k < f.cols(); ++k) f.col(k) = latent[k].col(draw);
      slopes.loss = 0;
      if (model.spec().is_categorical()) {
        forecaster.each_row_at(rows, f, [&](Index i, const Forecast& forecast) {
          slopes.loss -= observation.weight(rows, i) * forecast.log_density;
        });
      } else {
        observation.losses(rows, known_marginals(observation, f), {}, false, slopes);
      }
      sums[draw].add(slopes.loss);
    }
  };
  const Totals totals =
      sum_over(cluster, shard, shard.own_blocks(), threads, {draws, [&]() -> BlockTask { return add_block; }});
  // An ExactSum cannot hold an infinite loss.
  const Vector losses =
      as_vector(totals.values).unaryExpr([](double loss) { return std::isnan(loss) ? kInfinity : loss; });
  const Matrix whitened =
      outer_product(normals, point.in_form(CovarianceForm::full).cov_factor).rowwise() + point.mean.transpose();
  return (normals.rowwise().squaredNorm() - whitened.rowwise().squaredNorm()) / 2 - losses / model.spec().eta();
}

double pareto_shape(Vector log_weights) {
  using Eigen::ArrayXd;
  constexpr double kEqualWithin = 1e-4;
  std::sort(log_weights.begin(), log_weights.end());
  log_weights.array() -= log_weights.maxCoeff();
  if (log_weights[0] > -kEqualWithin) return 0;
  const auto draws = static_cast<double>(log_weights.size());
  const auto longest = static_cast<Index>(std::ceil(std::min(draws / 5, 3 * std::sqrt(draws))));
  const double cutoff =
      std::max(log_weights[log_weights.size() - longest - 1], std::log(std::numeric_limits<double>::min()));
  const ArrayXd excess = log_weights.tail((log_weights.array() > cutoff).count()).array().exp() - std::exp(cutoff);
  if (excess.size() < 5) return kInfinity;

  // The posterior mean of b = -shape / scale is taken over a grid, with the shape profiled out.
  const auto count = static_cast<double>(excess.size());
  const auto shape_at = [&](double b) { return (-b * excess).log1p().mean(); };
  const double points = 30 + std::floor(std::sqrt(count));
  const double quartile = excess[std::lround(count / 4) - 1];
  const ArrayXd grid =
      1 / excess.maxCoeff() +
      (1 - (points / ArrayXd::LinSpaced(std::lround(points), 0.5, points - 0.5)).sqrt()) / (3 * quartile);
  const ArrayXd shapes = grid.unaryExpr(shape_at);
  const ArrayXd profile = count * ((-grid / shapes).log() - shapes);
  const ArrayXd posterior = (profile - profile.maxCoeff()).exp();
  // A prior that is worth ten weights draws the shape towards 0.5.
  return (count * shape_at((posterior * grid).sum() / posterior.sum()) + 5) / (count + 10);
}

}  // namespace lgm
