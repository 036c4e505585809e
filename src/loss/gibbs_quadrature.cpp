#include <cmath>

#include "core/linalg.hpp"
#include "loss/quadrature.hpp"

namespace lgm {
namespace {

/// Null if no small rule is accurate to 1e-10 at this variance / step^2.
const HermiteRule* hermite_rule_for(double roughness) {
  constexpr std::array<std::pair<Index, double>, 6> kReaches{
      {{2, 1e-6}, {3, 4e-4}, {4, 4e-3}, {6, 0.04}, {10, 0.2}, {14, 0.45}}};
  const auto* found = std::ranges::find_if(kReaches, [&](const auto& each) { return roughness <= each.second; });
  return found == kReaches.end() ? nullptr : &hermite_rule(found->first);
}

}  // namespace

/// Golub and Welsch: the nodes are the eigenvalues of the recurrence's Jacobi matrix.
const HermiteRule& hermite_rule(Index count) {
  static const auto kRules = [] {
    std::array<HermiteRule, 32> rules;
    for (Index size = 1; size < std::ssize(rules); ++size) {
      Matrix jacobi = Matrix::Zero(size, size);
      for (Index k = 1; k < size; ++k) jacobi(k, k - 1) = std::sqrt(static_cast<double>(k));
      const Spectrum spectrum = symmetric_spectrum(jacobi);
      rules[size] = {spectrum.values, spectrum.vectors.row(0).cwiseAbs2().transpose()};
    }
    return rules;
  }();
  return kRules.at(count);
}

void each_normal_node(double roughness, double tilt, const std::function<void(double, double)>& visit) {
  if (const HermiteRule* rule = hermite_rule_for(roughness)) {
    for (Index k = 0; k < rule->nodes.size(); ++k) visit(rule->nodes[k], rule->weights[k]);
    return;
  }
  constexpr double kFinest = 2e-3;  // Bounds the work at the absurd variances that a line search may try.
  const double spacing = std::fmax(1 / std::sqrt(1 / square(0.8) + roughness), kFinest);
  const auto last = std::lround(std::fmin(7.2 + 2 * tilt, 37) / spacing);
  for (Index k = -last; k <= last; ++k) {
    const double z = static_cast<double>(k) * spacing;
    visit(z, spacing * std::exp(-(z * z + kLogTwoPi) / 2));
  }
}

void gaussian_average(const std::function<void(const Lanes&, Terms&)>& terms, const Integrand& integrand,
                      const Lanes& mean, const Lanes& variance, Terms& out) {
  Lanes sd;
  each_lane([&](Index i) { sd[i] = std::sqrt(variance[i]); });
  out = {};
  Lanes f;
  Terms at;
  const auto add_node = [&](double z, double weight) {
    each_lane([&, z](Index i) { f[i] = mean[i] + z * sd[i]; });
    terms(f, at);
    each_lane([&, weight](Index i) {
      out.value[i] += weight * at.value[i];
      out.slope[i] += weight * at.slope[i];
      out.curvature[i] += weight * at.curvature[i];
    });
    if (integrand.has_d_variance) each_lane([&, weight](Index i) { out.d_variance[i] += weight * at.d_variance[i]; });
    for (Index p = 0; p < integrand.parameters; ++p) {
      each_lane([&, weight, p](Index i) { out.d_parameter[p][i] += weight * at.d_parameter[p][i]; });
    }
  };

  const double widest = sd.largest();
  // d_variance holds a squared slope, which for a large count grows like e^2|f| over a few units of f.
  const double tilt =
      integrand.growth > 0 ? integrand.growth * widest : (integrand.has_d_variance ? std::min(widest, 1.0) : 0);
  const double roughness = square(widest / integrand.step);
  widest == 0 ? add_node(0, 1)
              : each_normal_node(integrand.is_coarse && roughness < 4 ? roughness / 100 : roughness, tilt, add_node);
  if (!integrand.has_d_variance) each_lane([&](Index i) { out.d_variance[i] = out.curvature[i] / 2; });
}

}  // namespace lgm
