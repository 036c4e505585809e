#include <cmath>

#include "core/decay.hpp"
#include "loss/quadrature.hpp"

namespace lgm {
namespace {

constexpr double kFarthest = 20000;       // In nodes.
constexpr double kNegligible = 1e-11;     // A node's weight, against 1 at the mode.
constexpr double kNegligibleRise = 25.3;  // -log kNegligible
constexpr Index kGroup = 32;

/// The density proportional to p(y | f) N(f; mean, variance). It works in d = f - mean, which keeps its digits
/// however small the variance is.
class Tilted {
 public:
  Tilted(const Likelihood& likelihood, const Responses& responses, const Lanes& mean, const Lanes& variance)
      : likelihood_(likelihood), responses_(responses), mean_(mean) {
    each_lane([&](Index i) { precision_[i] = 1 / (variance[i] + 1e-200); });
    find_mode();
    const double step = likelihood.step(responses);
    each_lane([&, step](Index i) {
      const double mode_precision = precision_[i] + at_mode_.curvature[i];
      // The cap bounds the work at the absurd variances that a line search may try.
      const double roughness = std::min(1 / square(step), 1e4 * mode_precision);
      spacing_[i] = 1 / std::sqrt(mode_precision / square(0.8) + roughness);
      peak_[i] = at_mode_.value[i] + square(mode_[i]) * precision_[i] / 2;
    });
  }

  void integrate(Terms& out) {
    add_node(0, at_mode_);
    if (likelihood_.is_exponential()) {
      add_exponential_sides();
    } else {
      add_side(1);
      add_side(-1);
    }
    conclude(out);
  }

 private:
  void evaluate(const Lanes& d, Terms& at) const {
    Lanes f;
    each_lane([&](Index i) { f[i] = mean_[i] + d[i]; });
    likelihood_.terms(responses_, f, at);
  }

  /// Newton's method inside a bracket. A rough mode will do: it only centres and scales the rule.
  void find_mode() {
    constexpr int kMostSteps = 100;
    Lanes low;
    Lanes high;
    Lanes move{};
    Lanes newton{};
    evaluate(mode_, at_mode_);
    each_lane([&](Index i) {
      const double far = -at_mode_.slope[i] / precision_[i];
      low[i] = std::min(far, 0.0);
      high[i] = std::max(far, 0.0);
    });
    for (int count = 0; count < kMostSteps; ++count) {
      const auto pull = [&](Index i) { return at_mode_.slope[i] + mode_[i] * precision_[i]; };
      const auto is_far = [&](Index i) { return square(pull(i)) > 1e-2 * (at_mode_.curvature[i] + precision_[i]); };
      if (!any_lane(is_far)) return;
      each_lane([&](Index i) {
        const double d = mode_[i];
        low[i] = pull(i) < 0 ? d : low[i];
        high[i] = pull(i) > 0 ? d : high[i];
        const double step = -pull(i) / (at_mode_.curvature[i] + precision_[i]);
        // Down an exponential wall Newton's steps stay near 1, so double them.
        const double wanted = step * newton[i] > 0.8 * square(newton[i]) ? 2 * move[i] : step;
        const double cap = std::max(2.0, std::abs(d));
        const double next = d + std::min(std::max(wanted, -cap), cap);
        const double inside = std::min(next - low[i], high[i] - next) >= 0 ? next : (low[i] + high[i]) / 2;
        newton[i] = step;
        move[i] = is_far(i) ? inside - d : 0;
        mode_[i] = d + move[i];
      });
      evaluate(mode_, at_mode_);
    }
  }

  void add_side(double direction) {
    Terms at;
    bool matters = true;
    for (double k = direction; matters && std::abs(k) < kFarthest; k += direction) {
      Lanes d;
      each_lane([&, k](Index i) { d[i] = mode_[i] + k * spacing_[i]; });
      evaluate(d, at);
      matters = add_node(k, at);
    }
  }

  /// Both sides, without the likelihood. At t from the mode, where the curvature is c, the loss has risen by
  /// slope t + c (g - t) with g = e^t - 1, and g at each node follows from the one before.
  void add_exponential_sides() {
    Lanes upward = spacing_;
    simd::expm1(upward);
    Lanes downward;
    each_lane([&](Index i) { downward[i] = -upward[i] / (1 + upward[i]); });
    simd::dispatch([&] {
      for (Index first = 0; first < kLanes; first += kGroup) {
        add_exponential_side(first, 1, upward);
        add_exponential_side(first, -1, downward);
      }
    });
    each_lane([&](Index i) { curvature_[i] = at_mode_.curvature[i] * mass_[i] + slope_[i]; });
  }

  /// For a group of lanes, which need not go as far as the widest of all. `first_growth` is g at the first node.
  void add_exponential_side(Index first, double direction, const Lanes& first_growth) {
    std::array<double, kGroup> growth{};
    Index that_matter = 1;
    for (double k = direction; that_matter > 0 && std::abs(k) < kFarthest; k += direction) {
      that_matter = 0;
      for (Index i = first; i < first + kGroup; ++i) {
        const double t = k * spacing_[i];
        const double unbounded = growth[i - first] + first_growth[i] * (1 + growth[i - first]);
        const double g = growth[i - first] = unbounded < 1e100 ? unbounded : 1e100;
        const double slope = at_mode_.curvature[i] * g;
        const double rise =
            t * (at_mode_.slope[i] + (mode_[i] + t / 2) * precision_[i]) + at_mode_.curvature[i] * (g - t);
        const double within_range = decay(rise);
        const double w = rise < 200 ? within_range : 0;
        mass_[i] += w;
        slope_[i] += w * slope;
        slope_squared_[i] += w * slope * slope;
        node_[i] += w * k;
        node_squared_[i] += w * k * k;
        that_matter += rise < kNegligibleRise ? 1 : 0;
      }
    }
  }

  /// Adds node number k. Returns whether it still had weight in some lane.
  bool add_node(double k, const Terms& at) {
    Lanes weight;
    each_lane([&, k](Index i) {
      weight[i] = peak_[i] - at.value[i] - square(mode_[i] + k * spacing_[i]) * precision_[i] / 2;
    });
    simd::exp(weight);
    each_lane([&, k](Index i) {
      // Where the weight has underflowed the derivatives may have overflowed.
      const double w = weight[i] > 1e-100 ? weight[i] : 0;
      const double raw_slope = at.slope[i] - at_mode_.slope[i];
      const double raw_curvature = at.curvature[i];
      const double slope = w > 0 ? raw_slope : 0;
      weight[i] = w;
      mass_[i] += w;
      slope_[i] += w * slope;
      slope_squared_[i] += w * slope * slope;
      curvature_[i] += w > 0 ? w * raw_curvature : 0;
      node_[i] += w * k;
      node_squared_[i] += w * k * k;
    });
    for (Index p = 0; p < responses_.parameters; ++p) {
      each_lane([&, p](Index i) {
        const double term = weight[i] * at.d_parameter[p][i];
        d_parameter_[p][i] += weight[i] > 0 ? term : 0;
      });
    }
    return any_lane([&](Index i) { return weight[i] > kNegligible; });
  }

  void conclude(Terms& out) const {
    Lanes volume;
    each_lane([&](Index i) { volume[i] = square(mass_[i] * spacing_[i]) * precision_[i]; });
    simd::log(volume);
    each_lane([&](Index i) {
      const double share = 1 / mass_[i];
      const double slope = slope_[i] * share;
      const double curvature = curvature_[i] * share;
      const double node = node_[i] * share;
      const double f_variance = (node_squared_[i] * share - square(node)) * square(spacing_[i]);
      // Two forms of the same derivatives. The moments of f do not cancel where the likelihood dominates the prior,
      // and the moments of the loss's derivatives do not cancel where the prior dominates.
      const double slope_by_f = -(mode_[i] + node * spacing_[i]) * precision_[i];
      const double curvature_by_f = (1 - f_variance * precision_[i]) * precision_[i];
      const double slope_by_loss = at_mode_.slope[i] + slope;
      const double curvature_by_loss = curvature - (slope_squared_[i] * share - square(slope));
      out.value[i] = peak_[i] + (kLogTwoPi - volume[i]) / 2;
      out.slope[i] = curvature > precision_[i] ? slope_by_f : slope_by_loss;
      out.curvature[i] = curvature > precision_[i] ? curvature_by_f : curvature_by_loss;
    });
    for (Index p = 0; p < responses_.parameters; ++p) {
      each_lane([&, p](Index i) { out.d_parameter[p][i] = d_parameter_[p][i] / mass_[i]; });
    }
    set_bayes_d_variance(out);
  }

  const Likelihood& likelihood_;
  const Responses& responses_;
  const Lanes& mean_;
  Lanes precision_{};
  Lanes mode_{};
  Terms at_mode_{};
  Lanes spacing_{};
  Lanes peak_{};
  // Weighted sums over the nodes. Slopes are relative to the mode's.
  Lanes mass_{};
  Lanes slope_{};
  Lanes slope_squared_{};
  Lanes curvature_{};
  Lanes node_{};
  Lanes node_squared_{};
  std::array<Lanes, kMostParameters> d_parameter_{};
};

}  // namespace

void log_concave_bayes(const Likelihood& likelihood, const Responses& responses, const Lanes& mean,
                       const Lanes& variance, Terms& out) {
  if (variance.largest() > 0) return Tilted(likelihood, responses, mean, variance).integrate(out);
  likelihood.terms(responses, mean, out);
  set_bayes_d_variance(out);
}

}  // namespace lgm
