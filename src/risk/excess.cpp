#include "risk/excess.hpp"

#include <fmt/format.h>

#include "core/linalg.hpp"

namespace lgm {
namespace {

/// Training meets a constraint only to about this relative tolerance.
constexpr double kSlack = 1 + 1e-6;

Vector eigenvalues_of(const Point& point) {
  return point.form == CovarianceForm::full ? symmetric_spectrum(point.covariance()).values : point.variances();
}

/// B_m. By default three times the root of the prior's trace.
double require_mean_in_ball(const Spec& spec, const Point& point, Guarantee& out) {
  const double radius = spec.objective.max_mean_norm.value_or(3 * std::sqrt(static_cast<double>(point.size())));
  out.require(point.mean.norm() <= radius * kSlack,
              fmt::format("q's whitened mean has the norm {:.4g}, beyond B_m = {:.4g}. Train with --max-mean-norm.",
                          point.mean.norm(), radius));
  return radius;
}

}  // namespace

void require_minimiser(const Spec& spec, const CertifyOptions& options, Guarantee& out) {
  out.require(options.has_converged, "it speaks of the objective's minimum, and the run has not converged. Resume it.");
  out.require(spec.objective.covariance != CovarianceForm::point,
              "it needs a q with a covariance. Train without --covariance point.");
  out.require(options.candidates == 1,
              "eta and the prior must be fixed before the data, and select chose among them. Use train.");
}

void bound_gibbs_excess(const Spec& spec, const Point& point, double rows, const Reach& reach, const BoundedLoss& loss,
                        Guarantee& out) {
  using paper::Form;
  const paper::LossConstants& c = loss.constants;
  const paper::Ball ball{.size = static_cast<double>(point.size()),
                         .mean_norm = require_mean_in_ball(spec, point, out),
                         .largest_variance = spec.objective.max_eigenvalue.value_or(
                             std::max(1.0, spec.objective.min_eigenvalue.value_or(0)))};
  const auto excess_in = [&](Form form, double constant) {
    return theorem6(
        form, {rows, spec.eta(), ball, constant * reach.squared, c.width, spec.objective.min_eigenvalue.value_or(0)});
  };
  const paper::Excess fixed = excess_in(Form::fixed, c.fixed);
  const paper::Excess printed = excess_in(Form::printed, c.printed);
  const Vector spectrum = eigenvalues_of(point);
  out.require(spectrum.maxCoeff() <= ball.largest_variance * kSlack,
              fmt::format("q's whitened covariance has the eigenvalue {:.7g}, beyond B_V = {:g}. Train with "
                          "--max-eigenvalue {:g}.",
                          spectrum.maxCoeff(), ball.largest_variance, ball.largest_variance));
  out.require(spectrum.minCoeff() * kSlack >= fixed.epsilon,
              fmt::format("q's whitened covariance has the eigenvalue {:.4g}, below epsilon = {:.4g}. Train with "
                          "--min-eigenvalue {:.4g}.",
                          spectrum.minCoeff(), fixed.epsilon, fixed.epsilon));
  if (!out.unmet.empty()) return;

  out.value = fixed.excess;
  out.source = loss.corollary + ", from Theorem 6 with Corollaries 3, 7 and 8";
  out.promise = fmt::format(
      "On average over training sets of this size, the Bayes predictor's {} on a new row exceeds by at most this that "
      "of the best weights of norm up to B_m, and the Gibbs loss of any {}q in Q.",
      loss.name, point.form == CovarianceForm::diagonal ? "diagonal " : "");
  if (loss.training_loss + fixed.excess >= loss.baseline.risk) {
    out.vacuous = fmt::format("added to the training loss, {:.4g}, it is no better than {}, {:.4g}", loss.training_loss,
                              loss.baseline.name, loss.baseline.risk);
  }
  out.terms = {
      {"n", "rows", rows},
      {"M", "weights", ball.size},
      {"eta", "as trained", spec.eta()},
      {"B_m", "the largest norm of the mean in Q", ball.mean_norm},
      {"B_V", "the largest eigenvalue in Q", ball.largest_variance},
      {"epsilon", "the least eigenvalue in Q", fixed.epsilon, printed.epsilon},
      {"width", "of the loss's range", c.width},
      {"a_squared", reach.meaning, reach.squared},
      {"c", "the loss's largest curvature; the paper's is from Lemma 10", c.fixed, c.printed},
      {"B_H", "c a_squared", c.fixed * reach.squared, c.printed * reach.squared},
      {"B_R", "the largest KL in Q (Lemma 4)", fixed.largest_kl, printed.largest_kl},
      {"lambda", "the best one", fixed.lambda, printed.lambda},
      {"inflation", "epsilon M B_H / 2 (Lemma 5)", fixed.inflation, printed.inflation},
      {"Delta", "inflation + B_R (1 / (eta n) + 1 / lambda)", fixed.delta, printed.delta},
      {"psi", "lambda width^2 / (8 n) (Theorem 2)", fixed.excess - fixed.delta, printed.excess - printed.delta},
      {"excess", "Delta + psi", fixed.excess, printed.excess}};
}

void bound_surrogate_excess(const Spec& spec, const Point& point, paper::SurrogateSetting setting, const Reach& reach,
                            Guarantee& out) {
  setting.mean_norm = require_mean_in_ball(spec, point, out);
  setting.covariance_norm = spec.objective.max_covariance_norm.value_or(std::sqrt(static_cast<double>(point.size())));
  const double norm = eigenvalues_of(point).norm();
  out.require(norm <= setting.covariance_norm * kSlack,
              fmt::format("q's whitened covariance has the norm {:.4g}, beyond B_V = {:.4g}. Train with "
                          "--max-covariance-norm.",
                          norm, setting.covariance_norm));
  if (!out.unmet.empty()) return;

  const paper::SurrogateExcess found = theorem14(setting, spec.eta());
  out.value = found.fixed;
  out.source = "Theorem 14, from Theorem 1";
  out.promise = fmt::format(
      "With probability {:.15g} over the training set, the Bayes predictor's log loss on a new row exceeds by at most "
      "this "
      "the least surrogate risk in Q.",
      1 - setting.delta);
  // The surrogate loss is at least log(2 pi) / 2, and N(0, 1) scores 1/2 more on a standardised target.
  if (found.fixed >= 0.5) out.vacuous = "it promises no better than a normal distribution that ignores the features";
  out.terms = {
      {"n", "rows", setting.n},
      {"eta", "as trained", spec.eta(), 1 / std::sqrt(setting.n)},
      {"best_eta", "the one with the least bound", found.best_eta},
      {"B_m", "the largest norm of the mean in Q", setting.mean_norm},
      {"B_V", "the largest Frobenius norm of the covariance in Q", setting.covariance_norm},
      {"a_squared", reach.meaning, reach.squared},
      {"residual", "max |y - b| over these rows: a plug-in value", setting.residual},
      {"noise_sd", "of the standardised target", setting.noise_sd},
      {"rho_m", "the Lipschitz constant in the mean", found.rho_mean},
      {"rho_V", "and in the covariance", found.rho_covariance, found.rho_covariance_printed},
      {"excess", "((B_m^2 + B_V^2) / (2 eta n) + 4 eta (rho_m^2 + rho_V^2)) / delta", found.fixed, found.printed}};
}

}  // namespace lgm
