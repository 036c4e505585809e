#include "predict/forecast.hpp"

#include "predict/row_losses.hpp"

namespace lgm {

void Forecaster::each_row(const Rows& rows, const Visit& visit) {
  panel_->forward(rows, marginals_);
  of_marginals(rows, visit);
}

void Forecaster::each_row_at(const Rows& rows, const Matrix& f, const Visit& visit) {
  marginals_ = known_marginals(observation_, f);
  if (observation_.kind().make != nullptr) return of_marginals(rows, visit);
  Eigen::ArrayXd logits(classes_);
  for (Index i = 0; i < rows.count(); ++i) {
    logits[0] = 0;
    logits.tail(f.cols()) = f.row(i);
    logits -= logits.maxCoeff();
    logits -= std::log(logits.exp().sum());
    forecast_.probabilities = logits.exp();
    forecast_.observed = observation_.target(rows, i);
    forecast_.log_density = logits[static_cast<Index>(forecast_.observed)];
    visit(i, forecast_);
  }
}

void Forecaster::of_marginals(const Rows& rows, const Visit& visit) {
  if (observation_.kind().make == nullptr) return of_softmax(rows, visit);
  for (Index first = 0; first < rows.count(); first += kLanes)
    observation_.has_several_functions() ? of_several_functions(rows, first, visit)
                                         : of_one_function(rows, first, visit);
}

void Forecaster::of_softmax(const Rows& rows, const Visit& visit) {
  const Matrix probabilities = observation_.class_probabilities(marginals_.several);
  Vector losses;
  losses_by_row(observation_, rows, marginals_, {Objective::direct}, losses);
  for (Index i = 0; i < rows.count(); ++i) {
    forecast_.probabilities = probabilities.row(i);
    forecast_.observed = observation_.target(rows, i);
    forecast_.log_density = -losses[i];
    visit(i, forecast_);
  }
}

void Forecaster::set_observed(const Rows& rows, Index row, const Responses& responses, double loss) {
  const Index lane = row % kLanes;
  forecast_.observed = observation_.target(rows, row);
  forecast_.lower = (responses.is_censored ? responses.lower : responses.y)[lane];
  forecast_.upper = (responses.is_censored ? responses.upper : responses.y)[lane];
  forecast_.log_density = -loss - (observation_.penalty(rows, row) + observation_.warp().log_scale());
}

void Forecaster::of_one_function(const Rows& rows, Index first, const Visit& visit) {
  const Likelihood& likelihood = observation_.likelihood();
  const Warp& warp = observation_.warp();
  Responses responses;
  LatentLanes latent;
  const Index count = observation_.load(rows, marginals_, first, responses, latent);
  each_lane([&](Index i) { latent.variance[i] += latent.conditional[i]; });
  Terms loss;
  Matrix probabilities(observation_.kind().is_ordinal() ? classes_ : 0, count);
  for (Index j = 0; j < probabilities.rows(); ++j) {
    Responses of_class = responses;
    of_class.y.fill(static_cast<double>(j));
    likelihood.prepare(of_class);
    likelihood.bayes(of_class, latent.mean, latent.variance, loss);
    for (Index i = 0; i < count; ++i) probabilities(j, i) = std::exp(-loss.value[i]);
  }
  Lanes z_mean;
  Lanes z_variance;
  likelihood.prepare(responses);
  likelihood.moments(responses, latent.mean, latent.variance, z_mean, z_variance);
  likelihood.bayes(responses, latent.mean, latent.variance, loss);

  Index i = 0;
  forecast_.distribution = [&] {
    Predictive found{observation_.kind(), likelihood, latent.mean[i], latent.variance[i], responses.trials[i]};
    if (const auto& noise = responses.shifts[0])
      found.mixture = {{observation_.shifted_likelihood({(*noise)[i]}), found.mean, found.variance, 1}};
    return found;
  };
  for (; i < count; ++i) {
    forecast_.target = warp.moments(z_mean[i], z_variance[i], likelihood.gaussian_noise().has_value());
    forecast_.functions[0] = warp.latent(latent.mean[i], latent.variance[i]);
    forecast_.spread = std::sqrt(z_variance[i]);
    if (classes_ == 2) forecast_.probabilities = Eigen::Vector2d(1 - z_mean[i], z_mean[i]);
    if (probabilities.rows() > 0) forecast_.probabilities = probabilities.col(i);
    set_observed(rows, first + i, responses, loss.value[i]);
    visit(first + i, forecast_);
  }
}

void Forecaster::of_several_functions(const Rows& rows, Index first, const Visit& visit) {
  const std::vector<ParameterFunction>& further = observation_.functions();
  Responses responses;
  FunctionLanes mean;
  PairLanes covariance;
  const Index count = observation_.load(rows, marginals_.several, first, responses, mean, covariance);
  NestedRule rule(observation_.likelihood(), further, responses, mean, covariance);
  const Lanes losses = rule.loss(true).terms.value;
  Lanes z_mean;
  Lanes z_variance;
  rule.moments(z_mean, z_variance);

  Index i = 0;
  forecast_.distribution = [&, nodes = rule.mixture()] {
    Predictive found{observation_.kind(), observation_.likelihood(), mean[0][i], covariance[0][0][i],
                     responses.trials[i]};
    for (const auto& [z, weight] : nodes) {
      NestedRule::Node shifts = rule.shifts_at(z, i);
      for (double& shift : shifts) shift = std::clamp(shift, -300.0, 300.0);
      found.mixture.push_back(
          {observation_.shifted_likelihood(shifts), rule.mean_at(z, 0, i), rule.conditional_variance()[i], weight});
    }
    return found;
  };
  for (; i < count; ++i) {
    forecast_.target = observation_.warp().moments(z_mean[i], z_variance[i], false);
    forecast_.functions[0] = observation_.warp().latent(mean[0][i], covariance[0][0][i]);
    for (Index k = 1; k <= std::ssize(further); ++k)
      forecast_.functions[k] = {observation_.function_in_units(k, mean[k][i]), std::sqrt(covariance[k][k][i])};
    set_observed(rows, first + i, responses, losses[i]);
    visit(first + i, forecast_);
  }
}

Marginals known_marginals(const Observation& observation, const Matrix& f) {
  if (observation.has_several_functions()) return {.several = {f, Matrix::Zero(f.rows(), f.cols())}};
  return {f.col(0), Vector::Zero(f.rows()), Vector::Zero(f.rows())};
}

Strings function_prefixes(const Observation& observation, const Schema& schema, Index functions) {
  const Strings& classes = schema.target().levels;
  if (observation.kind().make == nullptr) {
    Strings all(classes.end() - functions, classes.end());
    for (std::string& name : all) name += ":";
    return all;
  }
  Strings all{""};
  for (const ParameterFunction& each : observation.functions()) all.push_back(each.name + ":");
  return all;
}

}  // namespace lgm
