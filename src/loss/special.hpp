// Special functions. Boost.Math is included by special.cpp alone.
#pragma once

#include <functional>

namespace lgm {

double log_gamma(double x);
/// log Gamma(x + d) - log Gamma(x), without the cancellation at large x.
double log_gamma_ratio(double x, double d);
/// log Gamma(x) - [(x - 1/2) log x - x + log(2 pi) / 2].
double stirling_error(double x);
double digamma(double x);

double normal_cdf(double z);
double normal_quantile(double p);
double student_cdf(double dof, double z);
double student_quantile(double dof, double p);
double gamma_lower(double a, double x);  ///< Regularised: P(a, x).
double gamma_upper(double a, double x);  ///< 1 - P(a, x).
double gamma_quantile(double a, double p);
double beta_lower(double a, double b, double x);  ///< Regularised: I_x(a, b).

/// The integral over [from, to] of a function of size up to 1, by adaptive Gauss-Kronrod, to about 1e-10.
double integrate(const std::function<double(double)>& function, double from, double to);
/// Where an increasing function crosses zero, searching outward from `guess` in growing multiples of `step`.
double find_crossing(const std::function<double(double)>& function, double guess, double step);
/// The minimiser of a function that has one minimum in [from, to].
double find_minimum(const std::function<double(double)>& function, double from, double to);

}  // namespace lgm
