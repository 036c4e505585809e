#include "risk/bounds.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "loss/special.hpp"

namespace lgm::paper {
namespace {

// The largest squared slope and curvature of the logistic function.
constexpr double kLogisticSlopeSquared = 1.0 / 16;
constexpr double kLogisticCurvature = std::numbers::sqrt3 / 18;

Excess excess_at(Form form, const Setting& setting, double lambda) {
  const auto& [n, eta, ball, curvature, width, variance_floor] = setting;
  const double weight = 1 / (eta * n) + 1 / lambda;
  // No stationary point of the objective has a smaller eigenvalue.
  const double least = std::max(variance_floor, 1 / (1 / ball.least_prior_variance + eta * n * curvature));
  const double epsilon = form == Form::printed ? weight / curvature : std::min(least, ball.largest_variance);
  const double largest_kl = lemma4(form, ball, epsilon);
  const double inflation = lemma5(ball.size, epsilon, curvature);
  return {lambda,
          epsilon,
          largest_kl,
          inflation,
          inflation + weight * largest_kl,
          inflation + theorem2(form, n, eta, lambda, largest_kl, largest_kl, width)};
}

}  // namespace

double theorem1(double n, double eta, double regularizer, double rho, double sigma) {
  return regularizer / (eta * n) + 4 * square(rho) * eta / sigma;
}

double theorem2(Form form, double n, double eta, double lambda, double kl, double largest_kl, double width) {
  return kl / (eta * n) + largest_kl / lambda + lambda * square(width) / ((form == Form::printed ? 2 : 8) * n);
}

double lemma4(Form form, const Ball& ball, double epsilon) {
  const double distance_squared = form == Form::printed ? square(ball.prior_mean_norm) + square(ball.mean_norm)
                                                        : square(ball.prior_mean_norm + ball.mean_norm);
  return ((ball.size * ball.largest_variance + distance_squared) / ball.least_prior_variance +
          ball.size * (std::log(ball.largest_prior_variance / epsilon) - 1)) /
         2;
}

double lemma5(double size, double epsilon, double curvature) { return epsilon * size * curvature / 2; }

double lemma10(double loss_slope, double loss_curvature, double slope_squared, double curvature) {
  return loss_curvature * slope_squared + loss_slope * curvature;
}

LossConstants corollary9(double least_word_probability) { return {5, 0.5, -std::log(least_word_probability)}; }

LossConstants corollary11(double alpha) {
  const double slope = (1 - alpha) / alpha;
  return {lemma10(slope, square(slope), kLogisticSlopeSquared, kLogisticCurvature), 0.25, -std::log(alpha)};
}

LossConstants corollary12(double alpha, double noise_sd) {
  const double slope = (1 - alpha) / alpha;
  const double peak = std::exp(-kLogTwoPi / 2) / noise_sd;
  return {lemma10(slope, square(slope), square(peak / noise_sd) / std::numbers::e, peak / square(noise_sd)),
          1 / square(noise_sd), -std::log(alpha)};
}

LossConstants corollary13(bool is_averaged) {
  // With u = 1 - p the curvature is u^2 (1 - u) (2 - 3u), whose maximum lies here.
  const double u = (15 - std::sqrt(33.0)) / 24;
  const double fixed =
      is_averaged ? lemma10(1, 1, kLogisticSlopeSquared, kLogisticCurvature) : square(u) * (1 - u) * (2 - 3 * u);
  return {lemma10(1, 1, kLogisticSlopeSquared, 0.25), fixed, 0.5};
}

Excess theorem6(Form form, const Setting& setting, std::optional<double> lambda) {
  if (lambda) return excess_at(form, setting, *lambda);
  if (form == Form::fixed) {
    return excess_at(form, setting, std::sqrt(8 * setting.n * excess_at(form, setting, 1).largest_kl) / setting.width);
  }
  const auto at_log = [&](double log_lambda) { return excess_at(form, setting, std::exp(log_lambda)).excess; };
  return excess_at(form, setting, std::exp(find_minimum(at_log, 0, std::log(100 * setting.n))));
}

SurrogateExcess theorem14(const SurrogateSetting& setting, std::optional<double> eta) {
  const double noise = square(setting.noise_sd);
  const double residual = setting.residual + setting.feature_norm * setting.mean_norm;
  const double half_square = square(setting.feature_norm) / 2;
  const double rho_mean = setting.feature_norm * residual / noise;
  const double rho_printed = half_square * (1 + square(residual) / noise) / noise;
  const double rho_covariance = half_square * std::max(1.0, square(residual / noise));
  const double radius = std::hypot(setting.mean_norm, setting.covariance_norm);
  const double rho = std::hypot(rho_mean, rho_covariance);
  const double best_eta = radius / (rho * std::sqrt(8 * setting.n));
  return {rho_mean,
          rho_printed,
          rho_covariance,
          best_eta,
          (square(radius) + 8 * (square(rho_mean) + square(rho_printed))) / (setting.delta * std::sqrt(setting.n)),
          theorem1(setting.n, eta.value_or(best_eta), square(radius) / 2, rho, 1) / setting.delta};
}

}  // namespace lgm::paper
