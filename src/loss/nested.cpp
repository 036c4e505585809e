#include "loss/nested.hpp"

#include "core/stop.hpp"
#include "loss/quadrature.hpp"

namespace lgm {

/// Weighted sums over the nodes.
struct NestedRule::Sums {
  Lanes mass{};
  Lanes value{};
  Lanes lambda{};  ///< Of f alone.
  FunctionLanes slope{};
  std::array<FunctionLanes, kMostShifts> slope_times_z{};
  std::array<Lanes, kMostParameters> d_parameter{};

  /// The sums so far are first multiplied by `kept`.
  void add(const NestedRule& rule, const Node& z, const Terms& at, const Lanes& weight, const Lanes& kept) {
    const auto add_to = [&](Lanes& sum, const Lanes& term, double factor) {
      // Where the weight has underflowed the term may have overflowed.
      each_lane(
          [&, factor](Index i) { sum[i] = kept[i] * sum[i] + (weight[i] > 0 ? factor * weight[i] * term[i] : 0); });
    };
    each_lane([&](Index i) { mass[i] = kept[i] * mass[i] + weight[i]; });
    add_to(value, at.value, 1);
    add_to(lambda, at.d_variance, 2);
    for (Index p = 0; p < rule.responses_.parameters; ++p) add_to(d_parameter[p], at.d_parameter[p], 1);
    for (Index k = 0; k <= rule.axes_; ++k) {
      const Lanes& term = k == 0 ? at.slope : at.d_parameter[rule.functions_[k - 1].parameter];
      const double multiple = k == 0 ? 1 : rule.functions_[k - 1].multiple;
      add_to(slope[k], term, multiple);
      for (Index axis = 0; axis < rule.axes_; ++axis) add_to(slope_times_z[axis][k], term, multiple * z[axis]);
    }
  }
};

NestedRule::NestedRule(const Likelihood& likelihood, const std::vector<ParameterFunction>& functions,
                       const Responses& responses, const FunctionLanes& mean, const PairLanes& covariance)
    : likelihood_(likelihood),
      functions_(functions),
      axes_(std::ssize(functions)),
      responses_(responses),
      own_shift_(responses.shifts[0].value_or(Lanes{})),
      mean_(mean),
      variance_(covariance[0][0]) {
  constexpr double kLeastVariance = 1e-10;  // Stein's identity divides by the sd.

  for (Index i = 0; i < kLanes; ++i) {
    for (Index axis = 0; axis < std::min(axes_, kMostShifts); ++axis) {
      const auto rest = [&](Index k) {
        return (k == 0 ? covariance[axis + 1][0] : covariance[k][axis + 1])[i] -
               (axis > 0 ? spread_[0][k][i] * spread_[0][axis + 1][i] : 0);
      };
      const double sd = std::sqrt(std::max(rest(axis + 1), 0.0) + kLeastVariance);
      for (Index k = axis + 2; k <= axes_; ++k) spread_[axis][k][i] = rest(k) / sd;
      spread_[axis][0][i] = rest(0) / sd;
      spread_[axis][axis + 1][i] = sd;
      variance_[i] = std::max(variance_[i] - square(spread_[axis][0][i]), 0.0);
    }
  }
  move_to({});
  const double step = likelihood.node_spacing(responses_);
  const double peak = likelihood.peak_spacing(responses_);
  for (Index axis = 0; axis < axes_; ++axis) {
    double sharpest = 0;
    for (Index i = 0; i < kLanes; ++i) {
      double in_parameters = 0;
      double growth = 0;
      for (Index k = 1; k <= axes_; ++k) {
        in_parameters += std::abs(spread_[axis][k][i]) / functions[k - 1].step;
        growth += std::abs(spread_[axis][k][i]) * functions[k - 1].growth;
      }
      const double in_f = std::abs(spread_[axis][0][i]);
      roughness_[axis] = std::max(roughness_[axis], square(in_parameters) + square(in_f / step));
      tilt_[axis] = std::max(tilt_[axis], (growth + likelihood.growth(responses_) * in_f) / 2);
      sharpest = std::max(sharpest, square(in_parameters) + square(in_f) / (variance_[i] / 2 + square(peak)));
    }
    bayes_spacing_[axis] = std::fmax(1 / std::sqrt(1 / square(0.7) + 2 * sharpest), 0.01);
  }
}

Lanes NestedRule::move_to(const Node& z) {
  heed_stop();  // At the variances that a line search may try, one block takes minutes.
  for (Index k = 1; k <= axes_; ++k) {
    Lanes& shift = responses_.shifts[functions_[k - 1].parameter].emplace();
    each_lane([&, k, multiple = functions_[k - 1].multiple](Index i) { shift[i] = multiple * mean_at(z, k, i); });
    if (functions_[k - 1].parameter == 0) each_lane([&](Index i) { shift[i] += own_shift_[i]; });
  }
  likelihood_.prepare(responses_);
  responses_.has_same_counts = functions_[0].name == "zero";
  Lanes f;
  each_lane([&](Index i) { f[i] = mean_at(z, 0, i); });
  return f;
}

void NestedRule::each_node(double refinement, const std::function<void(const Node&, double)>& visit) const {
  // Stein's identity multiplies by z, which costs the smallest rules their exactness. The cap bounds the work at the
  // absurd variances that a line search may try.
  const auto roughness = [&](Index axis) {
    const double own = refinement * roughness_[axis];
    return std::fmin(own / (responses_.is_coarse ? (own < 18 ? 40 : 4) : 1) + 2e-3, axes_ > 1 ? 400 : 1e4);
  };
  each_normal_node(roughness(0), tilt_[0], [&](double first, double weight) {
    if (axes_ == 1) return visit({first, 0}, weight);
    each_normal_node(roughness(1), tilt_[1], [&](double second, double other) {
      if (weight * other > 1e-13 || tilt_[0] + tilt_[1] > 0.5) visit({first, second}, weight * other);
    });
  });
}

bool NestedRule::march(Index axis, Node z, const std::function<bool(const Node&)>& visit) const {
  constexpr double kFarthestZ = 100;
  const auto matters = [&](double at) {
    z[axis] = at;
    return axis + 1 < axes_ ? march(axis + 1, z, visit) : visit(z);
  };
  bool has_mattered = matters(0);
  for (Index k = 1; static_cast<double>(k) * bayes_spacing_[axis] < kFarthestZ; ++k) {
    const bool is_above = matters(static_cast<double>(k) * bayes_spacing_[axis]);
    if (!matters(-static_cast<double>(k) * bayes_spacing_[axis]) && !is_above) break;
    has_mattered = true;
  }
  return has_mattered;
}

/// By Stein's identity, E[z slope] is the mean Hessian times the functions' slopes in z. Those are triangular, so the
/// Hessian follows by substitution. Under the Bayes loss's own weights the same steps give lambda.
NestedTerms NestedRule::loss(bool is_bayes) {
  Sums sums;
  Terms at;
  Lanes weight;
  Lanes kept;
  kept.fill(1);
  Lanes least;
  least.fill(1e300);
  if (is_bayes) {
    march(0, {}, [&](const Node& z) {
      likelihood_.bayes(responses_, move_to(z), variance_, at);
      each_lane([&, of_prior = (square(z[0]) + square(z[1])) / 2](Index i) {
        const double loss = at.value[i] + of_prior < 1e300 ? at.value[i] + of_prior : 1e300;
        const double lowest = loss < least[i] ? loss : least[i];
        kept[i] = lowest - least[i] > -1e3 ? lowest - least[i] : -1e3;
        weight[i] = lowest - loss > -1e3 && loss < 1e300 ? lowest - loss : -1e3;
        least[i] = lowest;
      });
      simd::exp(kept);
      simd::exp(weight);
      sums.add(*this, z, at, weight, kept);
      return any_lane([&](Index i) { return weight[i] > 1e-11; });
    });
  } else {
    each_node(1.2, [&](const Node& z, double share) {
      likelihood_.gibbs(responses_, move_to(z), variance_, at);
      weight.fill(share);
      sums.add(*this, z, at, weight, kept);
    });
  }

  double cell = 1;
  for (Index axis = 0; axis < axes_; ++axis) cell *= bayes_spacing_[axis] * std::exp(-kLogTwoPi / 2);
  NestedTerms out;
  for (Index i = 0; i < kLanes; ++i) {
    const double share = 1 / sums.mass[i];
    out.terms.value[i] = is_bayes ? least[i] - std::log(sums.mass[i] * cell) : sums.value[i] * share;
    for (Index p = 0; p < responses_.parameters; ++p) out.terms.d_parameter[p][i] = sums.d_parameter[p][i] * share;
    out.lambda[0][0][i] = sums.lambda[i] * share;
    for (Index l = 0; l <= axes_; ++l) {
      out.slope[l][i] = sums.slope[l][i] * share;
      for (Index k = axes_; k >= std::max<Index>(l, 1); --k) {
        double rest = sums.slope_times_z[k - 1][l][i] * share - spread_[k - 1][0][i] * out.lambda[l][0][i];
        if (k < axes_) rest -= spread_[k - 1][axes_][i] * out.lambda[axes_][l][i];
        out.lambda[k][l][i] = rest / spread_[k - 1][k][i];
      }
    }
  }
  return out;
}

void NestedRule::moments(Lanes& y_mean, Lanes& y_variance) {
  Lanes centre;
  Lanes mean;
  Lanes variance;
  likelihood_.moments(responses_, move_to({}), variance_, centre, variance);
  y_mean = y_variance = {};
  each_node(1, [&](const Node& z, double weight) {
    likelihood_.moments(responses_, move_to(z), variance_, mean, variance);
    each_lane([&, weight](Index i) {
      y_mean[i] += weight * (mean[i] - centre[i]);
      y_variance[i] += weight * (variance[i] + square(mean[i] - centre[i]));
    });
  });
  each_lane([&](Index i) {
    y_variance[i] -= square(y_mean[i]);
    y_mean[i] += centre[i];
  });
}

std::vector<std::pair<NestedRule::Node, double>> NestedRule::mixture() const {
  std::vector<std::pair<Node, double>> all;
  each_node(0.3, [&](const Node& z, double weight) {
    if (weight > 1e-10) all.emplace_back(z, weight);
  });
  return all;
}

}  // namespace lgm
