#include "loss/row_loss.hpp"

#include <cmath>

#include "loss/quadrature.hpp"

namespace lgm {
namespace {

/// Turns the terms of l = -log p into those of a bounded function of p: the smoothed log loss or the Brier loss.
class Bounded {
 public:
  Bounded(const LikelihoodKind& kind, const Likelihood& likelihood, const Loss& loss, const Responses& responses)
      : loss_(loss), step_(likelihood.node_spacing(responses)) {
    if (loss.is_plain()) return;
    // The loss levels off where p passes alpha, the more abruptly the smaller alpha is.
    step_ = likelihood.peak_spacing(responses) *
            (loss.brier ? 0.7 : 0.35 * std::min(1.0, -4.61 / std::log(loss.smoothing)));
    if (loss.brier || kind.is_discrete()) return;
    Terms at_peak;
    likelihood.terms(responses, responses.anchor, at_peak);
    least_ = at_peak.value;
  }

  [[nodiscard]] double step() const { return step_; }

  void apply(Terms& terms) const {
    if (loss_.is_plain()) return;
    Lanes first;   // d / dl of the new loss
    Lanes second;  // d^2 / dl^2
    if (loss_.brier) {
      Lanes p;
      each_lane([&](Index i) { p[i] = -terms.value[i]; });
      simd::exp(p);
      each_lane([&](Index i) {
        terms.value[i] = square(1 - p[i]) / 2;
        first[i] = p[i] * (1 - p[i]);
        second[i] = p[i] * (2 * p[i] - 1);
      });
    } else {
      const double log_alpha = std::log(loss_.smoothing);
      const double log_odds = std::log1p(-loss_.smoothing) - log_alpha;
      Lanes excess;
      each_lane([&](Index i) { excess[i] = log_odds - (terms.value[i] - least_[i]); });
      const Logistic at(excess);
      each_lane([&](Index i) {
        terms.value[i] = -log_alpha - at.softplus[i];
        first[i] = at.sigmoid[i];
        second[i] = -at.sigmoid[i] * at.mirrored_sigmoid[i];
      });
    }
    each_lane([&](Index i) {
      // On the plateau the derivatives of l may have overflowed.
      const double curvature = first[i] * terms.curvature[i] + second[i] * square(terms.slope[i]);
      const double slope = first[i] * terms.slope[i];
      const double d_variance = first[i] * terms.d_variance[i];
      const bool is_flat = std::abs(first[i]) + std::abs(second[i]) == 0;
      terms.curvature[i] = is_flat ? 0 : curvature;
      terms.slope[i] = is_flat ? 0 : slope;
      terms.d_variance[i] = is_flat ? 0 : d_variance;
    });
  }

 private:
  Loss loss_;
  double step_;
  Lanes least_{};  ///< -log p_max
};

/// The factor by which the quadrature's step may grow. Averaging over the conditional variance s smooths the link,
/// stretching it by sqrt(1 + s / 4) or more.
double widening(const LatentLanes& latent) {
  Lanes narrowed;
  each_lane([&](Index i) { narrowed[i] = latent.variance[i] / (1 + latent.conditional[i] / 4); });
  return narrowed.largest() > 0 ? std::sqrt(latent.variance.largest() / narrowed.largest()) : 1;
}

/// The gaussian Bayes loss with T = noise + t in place of log T, which makes it convex in the mean and in V.
void surrogate(double noise, const Responses& responses, const Lanes& mean, const Lanes& variance, Terms& out) {
  each_lane([&, noise](Index i) {
    const double residual = responses.y[i] - mean[i];
    const double total = noise + variance[i];
    out.value[i] = (kLogTwoPi + total + square(residual) / total) / 2;
    out.slope[i] = -residual / total;
    out.curvature[i] = 1 / total;
    out.d_variance[i] = (1 - square(out.slope[i])) / 2;
    out.d_parameter[0][i] = noise * out.d_variance[i];
  });
}

}  // namespace

void row_loss(const LikelihoodKind& kind, const Likelihood& likelihood, const Loss& loss, const Responses& responses,
              const LatentLanes& latent, RowLoss& out) {
  const Bounded bounded(kind, likelihood, loss, responses);
  Integrand integrand{bounded.step(), loss.is_plain() ? likelihood.growth(responses) : 0, responses.parameters, false};
  Terms& terms = out.terms;
  if (loss.objective == Objective::collapsed) {
    const auto given_weights = [&](const Lanes& f, Terms& at) {
      likelihood.bayes(responses, f, latent.conditional, at);
      bounded.apply(at);
    };
    integrand.has_d_variance = true;
    if (kind.support == Support::binary) integrand.step *= widening(latent);
    gaussian_average(given_weights, integrand, latent.mean, latent.variance, terms);
    out.d_conditional = terms.d_variance;
    each_lane([&](Index i) { terms.d_variance[i] = terms.curvature[i] / 2; });
    return;
  }

  Lanes total;
  each_lane([&](Index i) { total[i] = latent.variance[i] + latent.conditional[i]; });
  if (loss.objective == Objective::surrogate) {
    surrogate(likelihood.gaussian_noise().value(), responses, latent.mean, total, terms);
  } else if (loss.objective == Objective::direct) {
    likelihood.bayes(responses, latent.mean, total, terms);
    bounded.apply(terms);
  } else if (loss.is_plain()) {
    // This is the default case: `elbo` with the plain log loss.
    likelihood.gibbs(responses, latent.mean, total, terms);
  } else {
    const auto at_point = [&](const Lanes& f, Terms& at) {
      likelihood.terms(responses, f, at);
      at.d_variance.fill(0);
      bounded.apply(at);
    };
    gaussian_average(at_point, integrand, latent.mean, total, terms);
  }
  out.d_conditional = terms.d_variance;
}

}  // namespace lgm
