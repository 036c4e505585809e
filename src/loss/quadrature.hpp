// The two expectations over f ~ N(mean, variance) from which every objective is built. docs/methods/objectives.md has
// the rules.
#pragma once

#include <functional>

#include "core/matrix.hpp"
#include "loss/likelihood.hpp"

namespace lgm {

struct Integrand {
  double step;             ///< As Likelihood::node_spacing.
  double growth;           ///< As Likelihood::growth.
  Index parameters;        ///< How many of d_parameter to average.
  bool has_d_variance;     ///< Whether to average d_variance too. If not, it is set to curvature / 2.
  bool is_coarse = false;  ///< As Responses::is_coarse.
};

/// Gauss-Hermite nodes and weights for the standard normal.
struct HermiteRule {
  Vector nodes;
  Vector weights;
};
/// That of up to 31 nodes.
const HermiteRule& hermite_rule(Index count);

/// Visits the nodes of a rule for the standard normal. `roughness` is 1 / step^2 for the integrand's step in z, and the
/// integrand may grow like e^(tilt |z|).
void each_normal_node(double roughness, double tilt, const std::function<void(double z, double weight)>& visit);

/// Gibbs: the mean of each of the terms. Gauss-Hermite for a small variance, and otherwise the trapezoid rule.
void gaussian_average(const std::function<void(const Lanes& f, Terms& at)>& terms, const Integrand& integrand,
                      const Lanes& mean, const Lanes& variance, Terms& out);

/// Bayes: -log E p(y | f), by the trapezoid rule outward from the mode of p(y | f) N(f).
void log_concave_bayes(const Likelihood& likelihood, const Responses& responses, const Lanes& mean,
                       const Lanes& variance, Terms& out);

/// Every Bayes loss obeys the heat equation, so d/d variance = (curvature - slope^2) / 2.
inline void set_bayes_d_variance(Terms& out) {
  each_lane([&](Index i) { out.d_variance[i] = (out.curvature[i] - square(out.slope[i])) / 2; });
}

}  // namespace lgm
