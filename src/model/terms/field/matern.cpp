#include "model/terms/field/matern.hpp"

#include <fmt/format.h>

#include <numbers>

namespace lgm {
namespace {

/// At the range, Matern's correlation has fallen to about 0.14.
constexpr double kRangeTimesKappa = 2 * std::numbers::sqrt2;
constexpr double kTableStep = 1.0 / 64;

/// sinh(x sqrt(y)) / sqrt(y) times e^-z, which goes on smoothly through y = 0.
double damped_sinh(double x, double y, double z) {
  const double root = std::sqrt(std::abs(y));
  if (y <= 0) return std::exp(-z) * (y == 0 ? x : std::sin(x * root) / root);
  return std::exp(x * root - z) * -std::expm1(-2 * x * root) / (2 * root);
}

/// The correlation as a mixture of Gaussians in s = (kappa r)^2, from K_0(kappa r) = the integral of
/// exp(-kappa^2 t - r^2 / 4t) / 2t. The trapezoid rule in log t converges geometrically.
struct GaussianMixture {
  explicit GaussianMixture(double spread) {
    constexpr double kLogTimeStep = 0.35;
    const auto count = static_cast<Index>((32 + 2 * std::log(2 * spread)) / kLogTimeStep);
    const Eigen::ArrayXd times =
        (std::log(40 * 2 * spread) - kLogTimeStep * Eigen::ArrayXd::LinSpaced(count, 0, static_cast<double>(count - 1)))
            .exp();
    weights = times.unaryExpr([&](double t) { return damped_sinh(t, square(spread) - 1, spread * t); });
    weights /= weights.sum();
    rates = 0.25 / times;
  }

  /// The value, and its slope in log s.
  [[nodiscard]] Eigen::Array2d at(double s) const {
    const Eigen::ArrayXd terms = weights * (-s * rates).max(-300).exp();
    return {terms.sum(), -s * (terms * rates).sum()};
  }

  Eigen::ArrayXd weights;
  Eigen::ArrayXd rates;
};

/// kappa times the distance at which the correlation is what Matern's is at its range.
double range_times_kappa(double spread) {
  if (spread == 1) return kRangeTimesKappa;
  const double wanted = kRangeTimesKappa * std::cyl_bessel_k(1.0, kRangeTimesKappa);
  const GaussianMixture mixture(spread);
  double log_square = 0;
  for (int halvings = 0; halvings < 50; ++halvings)
    log_square += std::ldexp(mixture.at(std::exp(log_square))[0] > wanted ? 8 : -8, -halvings);
  return std::exp(log_square / 2);
}

/// How many times longer the range is along the main axis than across it, and that axis's angle in degrees.
std::pair<double, double> main_axis(const Eigen::Matrix2d& h) {
  const double half = (h(0, 0) - h(1, 1)) / 2;
  const double degrees = std::atan2(h(0, 1), half) * 90 / std::numbers::pi;
  return {h.trace() / 2 + std::hypot(half, h(0, 1)), degrees <= 0 ? degrees + 180 : degrees};
}

}  // namespace

FieldShape::FieldShape(ConstSpan theta) : variance(std::exp(2 * theta[0])), kappa(std::exp(theta[1])) {
  // The open end of an interval lies far beyond theta's bounds.
  if (has_spread(theta)) spread = std::exp(std::clamp(theta[2], -1.0, 20.0));
  if (theta.size() < 4) return;
  const auto [a, b] = std::pair(theta.last(2)[0], theta.back());
  h = std::cosh(std::hypot(a, b)) * h + damped_sinh(1, a * a + b * b, 0) * Eigen::Matrix2d{{a, b}, {b, -a}};
}

void FieldShape::add_to(Prior& prior, Index count, double log_unit, double extent, double finest,
                        const std::string& label, double length) {
  prior.add_log_sds(1, log_unit);
  prior.start[0] = log_unit - 0.3;
  prior.add_theta(1, std::log(kRangeTimesKappa / std::max(extent / 5, 2 * finest)),
                  std::log(kRangeTimesKappa / (20 * extent)), std::log(kRangeTimesKappa / finest));
  // Equal roots would make the slope of the log determinant 0 / 0.
  if (count % 2 == 1) prior.add_theta(1, 0.4, 1e-4, 7);
  if (count > 3) prior.add_theta(2, 0, -2.5, 2.5);
  prior.components = [=](ConstSpan theta, double unit) {
    const FieldShape shape(theta);
    std::vector<Component> all{
        {"sd[" + label + "]", unit * std::exp(theta[0])},
        {"range[" + label + "]", length * range_times_kappa(shape.spread) / shape.kappa, Component::Kind::length}};
    if (count % 2 == 1)
      all.push_back({"scale_ratio[" + label + "]", shape.spread > 1 ? shape.ratio() : 1, Component::Kind::shape});
    if (count <= 3) return all;
    const auto [ratio, degrees] = main_axis(shape.h);
    all.push_back({"axis_ratio[" + label + "]", ratio, Component::Kind::shape});
    all.push_back({"axis_angle[" + label + "]", degrees, Component::Kind::shape});
    return all;
  };
}

std::string FieldShape::describe(double length) const {
  const double middle = length * kRangeTimesKappa / kappa;
  std::string text = ratio() < 1.1 ? fmt::format("one scale of {:.3g}", middle)
                                   : fmt::format("scales from {:.3g} to {:.3g}", middle / std::sqrt(ratio()),
                                                 middle * std::sqrt(ratio()));
  if (const auto [longer, degrees] = main_axis(h); longer > 1)
    text += fmt::format(", {:.2g} times as long at {:.0f} degrees as across", longer, degrees);
  return text;
}

double FieldShape::tau() const {
  const double root = std::sqrt(std::abs(square(spread) - 1));
  const double share = root == 0 ? 1 : (spread > 1 ? std::asinh(root) : std::asin(root)) / root;
  return share / (4 * std::numbers::pi * square(kappa) * variance);
}

FieldShape FieldShape::above(double k) const {
  FieldShape out = *this;
  out.kappa = std::pow(square(square(kappa)) + 2 * spread * square(kappa * k) + square(square(k)), 0.25);
  out.spread = (spread * square(kappa) + square(k)) / square(out.kappa);
  out.variance *= out.tau() / tau();
  return out;
}

FieldCorrelation::FieldCorrelation(const FieldShape& shape)
    : log_kappa_squared_(2 * std::log(shape.kappa)), first_(-30 - std::log(2 * shape.spread)) {
  const GaussianMixture mixture(shape.spread);
  table_.resize(2, static_cast<Index>((7 + std::log(2 * shape.spread) - first_) / kTableStep));
  for (Index k = 0; k < table_.cols(); ++k)
    table_.col(k) = mixture.at(std::exp(first_ + kTableStep * static_cast<double>(k)));
  table_.row(1) *= kTableStep;
}

/// Hermite's cubic.
double FieldCorrelation::operator()(double squared_distance) const {
  const double place = (std::log(squared_distance) + log_kappa_squared_ - first_) / kTableStep;
  if (!(place > 0)) return 1;
  if (place >= static_cast<double>(table_.cols() - 1)) return 0;
  const auto k = static_cast<Index>(place);
  const double t = place - static_cast<double>(k);
  return table_(0, k) + t * t * (3 - 2 * t) * (table_(0, k + 1) - table_(0, k)) +
         t * (1 - t) * ((1 - t) * table_(1, k) - t * table_(1, k + 1));
}

}  // namespace lgm
