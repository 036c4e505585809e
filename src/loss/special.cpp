#include "loss/special.hpp"

#include <boost/math/distributions/students_t.hpp>
#include <boost/math/quadrature/gauss_kronrod.hpp>
#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/tools/minima.hpp>
#include <boost/math/tools/toms748_solve.hpp>
#include <numbers>

#include "core/types.hpp"

namespace lgm {
namespace {

namespace math = boost::math;
namespace policies = math::policies;
using Quiet =
    policies::policy<policies::promote_double<false>, policies::domain_error<policies::ignore_error>,
                     policies::pole_error<policies::ignore_error>, policies::overflow_error<policies::ignore_error>,
                     policies::evaluation_error<policies::ignore_error>>;

constexpr double kStirlingFrom = 30;
/// Past this shape the incomplete gamma's series are too long, and the Wilson-Hilferty form is good to 1e-9.
constexpr double kLargeShape = 1e7;

double wilson_hilferty(double a, double x) { return (std::cbrt(x / a) - 1 + 1 / (9 * a)) * 3 * std::sqrt(a); }

double stirling(double x) { return (x - 0.5) * std::log(x) - x + kLogTwoPi / 2; }

double integrate_to_depth(const std::function<double(double)>& function, double from, double to, int depth) {
  // Boost's own refinement aims at a relative error, which is wasted on a piece that is nearly zero.
  double error = 0;
  const double value = math::quadrature::gauss_kronrod<double, 21, Quiet>::integrate(function, from, to, 0, 0, &error);
  if (depth == 0 || !(error * (to - from) > 1e-8)) return value;
  const double middle = (from + to) / 2;
  return integrate_to_depth(function, from, middle, depth - 1) + integrate_to_depth(function, middle, to, depth - 1);
}

}  // namespace

double log_gamma(double x) { return math::lgamma(x, Quiet()); }

double stirling_error(double x) {
  if (x < kStirlingFrom) return log_gamma(x) - stirling(x);
  const double r = 1 / (x * x);
  return (1.0 / 12 - r * (1.0 / 360 - r * (1.0 / 1260 - r / 1680))) / x;
}

double log_gamma_ratio(double x, double d) {
  if (x < kStirlingFrom) return log_gamma(x + d) - log_gamma(x);
  return (x - 0.5) * std::log1p(d / x) + d * std::log(x + d) - d + stirling_error(x + d) - stirling_error(x);
}

double digamma(double x) { return math::digamma(x, Quiet()); }

double normal_cdf(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

double normal_quantile(double p) { return -std::numbers::sqrt2 * math::erfc_inv(2 * p, Quiet()); }

double student_cdf(double dof, double z) { return math::cdf(math::students_t_distribution<double, Quiet>(dof), z); }

double student_quantile(double dof, double p) {
  return find_crossing([=](double z) { return student_cdf(dof, z) - p; }, normal_quantile(p), 1);
}
double gamma_quantile(double a, double p) { return boost::math::gamma_p_inv(a, p); }

double gamma_lower(double a, double x) {
  if (std::isinf(x)) return 1;
  return a > kLargeShape ? normal_cdf(wilson_hilferty(a, x)) : math::gamma_p(a, x, Quiet());
}

double gamma_upper(double a, double x) {
  if (std::isinf(x)) return 0;
  return a > kLargeShape ? normal_cdf(-wilson_hilferty(a, x)) : math::gamma_q(a, x, Quiet());
}

double beta_lower(double a, double b, double x) { return math::ibeta(a, b, x, Quiet()); }

double integrate(const std::function<double(double)>& function, double from, double to) {
  constexpr int kDeepest = 14;
  return from < to ? integrate_to_depth(function, from, to, kDeepest) : 0;
}

double find_crossing(const std::function<double(double)>& function, double guess, double step) {
  const double tolerance = 1e-10 * step;
  double near = guess;
  double at_near = function(near);
  if (at_near > 0) step = -step;
  double far = near + step;
  double at_far = function(far);
  while (at_near * at_far > 0 && std::isfinite(far)) {
    step *= 2;
    near = std::exchange(far, far + step);
    at_near = std::exchange(at_far, function(far));
  }
  if (!(at_near * at_far <= 0)) return kNaN;
  if (step < 0) {
    std::swap(near, far);
    std::swap(at_near, at_far);
  }
  std::uintmax_t evaluations = 100;
  const auto is_close = [&](double a, double b) { return std::abs(a - b) <= tolerance + 1e-14 * std::abs(a); };
  const auto [low, high] =
      math::tools::toms748_solve(function, near, far, at_near, at_far, is_close, evaluations, Quiet());
  return (low + high) / 2;
}

double find_minimum(const std::function<double(double)>& function, double from, double to) {
  return boost::math::tools::brent_find_minima(function, from, to, std::numeric_limits<double>::digits / 2).first;
}

}  // namespace lgm
