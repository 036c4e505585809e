// The results of Sheth and Khardon (2017) as formulas, under their numbers there. docs/methods/bounds.md states them.
#pragma once

#include <optional>

#include "core/types.hpp"

namespace lgm::paper {

/// Whether to compute a result as the paper prints it, or with the corrections of docs/methods/bounds.md.
enum class Form { printed, fixed };

/// The prior N(mu, Sigma), and Q = {N(m, V): |m| <= B_m, epsilon <= eig V <= B_V}.
struct Ball {
  double size;
  double prior_mean_norm = 0;
  double least_prior_variance = 1;
  double largest_prior_variance = 1;
  double mean_norm;
  double largest_variance;
};

/// The expected excess for a convex, rho-Lipschitz loss and a sigma-strongly convex regulariser.
double theorem1(double n, double eta, double regularizer, double rho, double sigma);
/// The expected excess over a q with this `kl`, for a loss whose range has this `width`.
double theorem2(Form form, double n, double eta, double lambda, double kl, double largest_kl, double width);
/// B_R, the largest KL in Q.
double lemma4(Form form, const Ball& ball, double epsilon);
/// Bounds how much more loss N(w, epsilon I) has than the point w.
double lemma5(double size, double epsilon, double curvature);
/// B_H for l(f(w)), from bounds on |l'|, l'', |grad f|^2 and the norm of f's Hessian.
double lemma10(double loss_slope, double loss_curvature, double slope_squared, double curvature);

/// c, in B_H = c max |a|^2, and the length of the loss's range.
struct LossConstants {
  double printed;
  double fixed;
  double width;
};
LossConstants corollary9(double least_word_probability);
LossConstants corollary11(double alpha);
LossConstants corollary12(double alpha, double noise_sd);  ///< Also Corollary 11's gaussian case.
/// `is_averaged`: whether p is an average over the conditional variance, as in a GP.
LossConstants corollary13(bool is_averaged);

struct Setting {
  double n;
  double eta;
  Ball ball;
  double curvature;  ///< B_H
  double width;
  double variance_floor = 0;  ///< A lower bound on V's eigenvalues that training imposed.
};
struct Excess {
  double lambda;
  double epsilon;
  double largest_kl;
  double inflation;  ///< Lemma 5's.
  double delta;
  double excess;
};
/// Theorem 6, and Corollaries 7 and 8. Without `lambda`, it uses the one that minimises the bound.
Excess theorem6(Form form, const Setting& setting, std::optional<double> lambda = std::nullopt);

struct SurrogateSetting {
  double n;
  double delta;
  double mean_norm;
  double covariance_norm;
  double feature_norm;
  double residual;  ///< max |y - b|
  double noise_sd;
};
struct SurrogateExcess {
  double rho_mean;
  double rho_covariance_printed;
  double rho_covariance;
  double best_eta;
  double printed;  ///< At eta = 1 / sqrt(n).
  double fixed;
};
/// Without `eta`, it uses the one that minimises the bound.
SurrogateExcess theorem14(const SurrogateSetting& setting, std::optional<double> eta = std::nullopt);

}  // namespace lgm::paper
