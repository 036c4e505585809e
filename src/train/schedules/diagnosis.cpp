#include "train/schedules/diagnosis.hpp"

#include <fmt/ranges.h>

#include "core/linalg.hpp"
#include "loss/special.hpp"
#include "model/conditioning.hpp"
#include "model/terms/summary.hpp"

namespace lgm {
namespace {

std::string inducing_warning(const Model& model, const Point& point, ObjectiveFunction& function) {
  if (model.spec().objective.kind != Objective::elbo) return "";  // The others use that variance as noise.
  const double cost = cost_of_conditional_variance(point, function);
  if (!(cost > kLargestHarmlessCost)) return "";
  const bool has_few_columns = model.schema().features().size() <= 2;
  return fmt::format(
      "the inducing inputs are too few: the variance of f that they leave costs {:.2f} nats a row, so finer detail is "
      "taken for noise. {}.",
      cost,
      model.spec().has_formula() ? "Give gp() more inducing inputs, or use field()"
                                 : fmt::format("Give a larger --inducing, such as {}{}", 4 * point.size(),
                                               has_few_columns ? ", or a --formula with s(x) or field(x, y)" : ""));
}

/// Those that are learned, without the inducing inputs.
double count_hyperparameters(const Model& model, const Vector& theta) {
  const ParameterBounds bounds = model.bounds(theta, Objective::elbo);
  return static_cast<double>((bounds.scale.head(bounds.scale.size() - bounds.local).array() > 0).count());
}

std::string wide_warning(const Model& model, const Iterate& fitted) {
  if (model.spec().model != ModelKind::gp) return "";
  const double learned = count_hyperparameters(model, fitted.point.theta);
  constexpr double kFewestToOverfit = 12;
  if (learned < std::max(fitted.at.rows, kFewestToOverfit)) return "";
  return fmt::format(
      "{} hyperparameters were learned from {} rows, so the evidence has many optima, and any of them may "
      "overfit. Use fewer --features, or lengthscale=shared in --kernel.",
      learned, fitted.at.rows);
}

/// Noise around a constant has the loss log(2 pi e variance) / 2 a row. A GP equals it with tiny lengthscales too.
/// Among many columns it also finds some that fit the noise, so each further one must gain log(rows) / 2, as in the
/// BIC.
std::string noise_warning(const Model& model, const Iterate& fitted) {
  constexpr double kFewestRowsToTell = 100;
  const Spec& spec = model.spec();
  if (spec.model != ModelKind::gp || !likelihood_of(spec).is_gaussian() || !spec.bounds_evidence() ||
      spec.likelihood.transform != Transform::none || fitted.at.rows < kFewestRowsToTell)
    return "";
  const double of_noise = fitted.at.rows * (kLogTwoPi + 1 + std::log(variance_of_z(spec, model.schema()))) / 2;
  constexpr double kWithOneColumn = 4;  // The noise, the mean, the variance and a lengthscale.
  const Vector& theta = fitted.point.theta;
  // Each revival stands for one hyperparameter that the fit has switched off.
  const double in_use = count_hyperparameters(model, theta) - static_cast<double>(model.revivals(theta).size());
  const double gain = of_noise - fitted.objective();
  if (gain < -1 || gain > 1 + std::max(0.0, in_use - kWithOneColumn) * std::log(fitted.at.rows) / 2) return "";
  return "the fit is no better than chance would make it on noise around a constant. If the target does depend on the "
         "columns, name the likeliest few in --features, or start from another --lengthscale.";
}

}  // namespace

double cost_of_conditional_variance(const Point& point, ObjectiveFunction& function) {
  constexpr Index kScoredRows = 4096;
  const Risks risks = function.evaluate({.output = Output::risks, .batch = {kScoredRows}}, point).risks;
  return risks.two_a - risks.gibbs;
}

Strings diagnose(const Model& model, bool covers_inputs, const Iterate& fitted, ObjectiveFunction& function) {
  Strings all{wide_warning(model, fitted), noise_warning(model, fitted)};
  if (model.latent().has_conditional_variance() && !covers_inputs)
    all.push_back(inducing_warning(model, fitted.point, function));
  if (model.spec().model == ModelKind::glm && fitted.at.curvature.has_off_diagonal()) {
    Matrix hessian = fitted.at.curvature_in_mean().dense();
    hessian.diagonal().array() += 1 / model.spec().eta();
    all.push_back(conditioning_warning(model, fitted.point, hessian));
  }
  std::erase(all, "");
  return all;
}

}  // namespace lgm
