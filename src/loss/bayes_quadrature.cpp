#include <cmath>

#include "core/decay.hpp"
#include "loss/quadrature.hpp"

namespace lgm {
namespace {

constexpr double kFarthest = 20000;    // The most nodes on each side of the mode.
constexpr double kNegligible = 1e-11;  // The rule ends at this weight, relative to that of the mode.
constexpr double kLargestGrowth = 1e140;
constexpr Index kGroup = 32;

/// One node relative to the mode: p(y | f) is `factor` * exp(-`rise`) times its value there, and the loss's slope is
/// larger by `slope`.
struct Node {
  double rise;
  double factor;
  double slope;
  double curvature;
};

/// The density proportional to p(y | f) N(f; mean, variance). It works in d = f - mean, which keeps its digits
/// however small the variance is.
class Tilted {
 public:
  Tilted(const Likelihood& likelihood, const Responses& responses, const Lanes& mean, const Lanes& variance)
      : likelihood_(likelihood), responses_(responses), mean_(mean) {
    each_lane([&](Index i) { precision_[i] = 1 / (variance[i] + 1e-200); });
    const bool is_bent = likelihood.may_have_two_modes();
    evaluate(mode_, at_mode_);
    is_bent ? find_both_modes() : find_only_mode();
    const double step = likelihood.node_spacing(responses);
    // Away from the mode, a loss that bends may be as sharp as at its own peak.
    each_lane([&, step, sharpening = is_bent ? 0.25 : 0.0](Index i) {
      const double mode_precision = stiffness(i);
      // The cap bounds the work at the absurd variances that a line search may try.
      const double roughness = std::min((1 + sharpening * responses_.y[i]) / square(step), 1e4 * mode_precision);
      spacing_[i] = 1 / std::sqrt(mode_precision / square(0.8) + roughness);
      peak_[i] = height(i);
    });
  }

  void integrate(Terms& out) {
    add_node(0, at_mode_);
    const Likelihood::Form form = likelihood_.form(responses_);
    if (form == Likelihood::Form::exponential) {
      add_exponential_sides();
    } else if (form == Likelihood::Form::sigmoid) {
      add_sigmoid_sides();
    } else {
      add_side(1);
      add_side(-1);
    }
    conclude(out);
  }

 private:
  /// A loss that is not convex may curve downwards here.
  [[nodiscard]] double stiffness(Index i) const {
    return precision_[i] + (at_mode_.curvature[i] > 0 ? at_mode_.curvature[i] : 0);
  }

  void evaluate(const Lanes& d, Terms& at) const {
    Lanes f;
    each_lane([&](Index i) { f[i] = mean_[i] + d[i]; });
    likelihood_.terms(responses_, f, at);
  }

  [[nodiscard]] double height(Index i) const { return at_mode_.value[i] + square(mode_[i]) * precision_[i] / 2; }

  /// The slope of a convex loss at the mean bounds the distance to the mode.
  void find_only_mode() {
    Lanes low;
    Lanes high;
    each_lane([&](Index i) {
      const double far = -at_mode_.slope[i] / precision_[i];
      low[i] = std::min(far, 0.0);
      high[i] = std::max(far, 0.0);
    });
    find_mode(low, high);
  }

  /// A target far above the mean is either an outlier or a sign that f is large too. The search starts from the mean
  /// and from the anchor, and the rule is centred on the better mode.
  void find_both_modes() {
    Lanes low;
    Lanes high;
    each_lane([&](Index i) {
      low[i] = std::min(-at_mode_.slope[i] / precision_[i], 0.0);
      high[i] = at_mode_.slope[i] < 0 ? responses_.anchor[i] - mean_[i] : 0;
    });
    find_mode(low, high);
    const auto may_have_two = [&](Index i) { return high[i] > 0 && responses_.y[i] / 4 > precision_[i]; };
    if (!any_lane(may_have_two)) return;
    const Lanes first = mode_;
    Lanes first_height;
    for (Index i = 0; i < kLanes; ++i) {
      first_height[i] = height(i);
      if (may_have_two(i)) mode_[i] = high[i];
    }
    evaluate(mode_, at_mode_);
    find_mode(low, high);
    for (Index i = 0; i < kLanes; ++i) {
      const double excess = height(i) - first_height[i];
      if (std::exp(-std::abs(excess)) > kNegligible) to_other_mode_[i] = (mode_[i] - first[i]) * (excess < 0 ? -1 : 1);
      if (!(excess < 0)) mode_[i] = first[i];
    }
    evaluate(mode_, at_mode_);
  }

  /// Newton's method inside a bracket, from `mode_`. A rough mode will do: it only centres and scales the rule.
  void find_mode(const Lanes& least, const Lanes& most) {
    constexpr int kMostSteps = 100;
    Lanes low = least;
    Lanes high = most;
    Lanes move{};
    Lanes newton{};
    for (int count = 0; count < kMostSteps; ++count) {
      const auto pull = [&](Index i) { return at_mode_.slope[i] + mode_[i] * precision_[i]; };
      const auto is_far = [&](Index i) { return square(pull(i)) > 1e-2 * stiffness(i); };
      if (!any_lane(is_far)) return;
      each_lane([&](Index i) {
        const double d = mode_[i];
        low[i] = pull(i) < 0 ? d : low[i];
        high[i] = pull(i) > 0 ? d : high[i];
        const double step = -pull(i) / stiffness(i);
        // Where the loss grows exponentially, Newton's steps stay near 1 in length, so double them.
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
      matters = add_node(k, at) ||
                any_lane([&, k, direction](Index i) { return (to_other_mode_[i] - k * spacing_[i]) * direction > 0; });
    }
  }

  /// At t from the mode, where the curvature is c, the loss has risen by slope t + c (g - t), with g = e^t - 1.
  void add_exponential_sides() {
    add_fused_sides(0, [&](Index i, double t, double first_growth, double& g) {
      const double unbounded = g + first_growth * (1 + g);
      g = unbounded < kLargestGrowth ? unbounded : kLargestGrowth;
      const double c = at_mode_.curvature[i];
      return Node{at_mode_.slope[i] * t + c * (g - t), 1, c * g, c + c * g};
    });
  }

  /// With a the sigmoid at the mode and b = 1 - a, it is a e^t / (b + a e^t) at t from there.
  void add_sigmoid_sides() {
    Lanes f;
    each_lane([&](Index i) { f[i] = mean_[i] + mode_[i]; });
    const Logistic at(f);
    add_fused_sides(1, [&](Index i, double /*t*/, double first_growth, double& power) {
      const double unbounded = power + first_growth * power;
      const double bounded = unbounded < kLargestGrowth ? unbounded : kLargestGrowth;
      power = bounded > 1 / kLargestGrowth ? bounded : 1 / kLargestGrowth;
      const double share = 1 / (at.mirrored_sigmoid[i] + at.sigmoid[i] * power);
      const double c = at_mode_.curvature[i] * share;
      return Node{0, (responses_.y[i] > 0 ? power : 1) * share, c * (power - 1), c * power * share};
    });
  }

  /// Both sides in one loop, for a loss whose terms at a node follow from those at the one before.
  /// `next(lane, t, e^spacing - 1, state)` gives them, and the state starts at `start`.
  template <class Next>
  void add_fused_sides(double start, Next next) {
    Lanes upward = spacing_;
    simd::expm1(upward);
    Lanes downward;
    each_lane([&](Index i) { downward[i] = -upward[i] / (1 + upward[i]); });
    simd::dispatch([&] {
      for (Index first = 0; first < kLanes; first += kGroup) {  // Each group of lanes stops at its own last node.
        add_fused_side(first, 1, upward, start, next);
        add_fused_side(first, -1, downward, start, next);
      }
    });
  }

  template <class Next>
  void add_fused_side(Index first, double direction, const Lanes& first_growth, double start, Next next) {
    using Group = std::array<double, kGroup>;
    Group state;
    state.fill(start);
    Index that_matter = 1;
    for (double k = direction; that_matter > 0 && std::abs(k) < kFarthest; k += direction) {
      // The work is split into three loops, because one would stall on each lane's long chain of dependent operations.
      Group rises;
      Group weights;
      Group slopes;
      Group curvatures;
      for (Index j = 0, i = first; j < kGroup; ++j, ++i) {
        const double t = k * spacing_[i];
        const Node node = next(i, t, first_growth[i], state[j]);
        rises[j] = node.rise + t * (mode_[i] + t / 2) * precision_[i];
        weights[j] = node.factor;
        slopes[j] = node.slope;
        curvatures[j] = node.curvature;
      }
      for (Index j = 0; j < kGroup; ++j) {
        const double within_range = weights[j] * decay(rises[j]);
        weights[j] = rises[j] < 400 ? within_range : 0;
      }
      that_matter = 0;
      for (Index j = 0, i = first; j < kGroup; ++j, ++i) {
        const double w = weights[j];
        mass_[i] += w;
        slope_[i] += w * slopes[j];
        slope_squared_[i] += w * slopes[j] * slopes[j];
        curvature_[i] += w * curvatures[j];
        node_[i] += w * k;
        node_squared_[i] += w * k * k;
        that_matter += w > kNegligible ? 1 : 0;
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
  Lanes to_other_mode_{};  ///< 0 unless there is a second mode that has weight.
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
