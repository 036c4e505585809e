// Expectations where a likelihood's parameters have latent functions of their own.
#pragma once

#include "loss/likelihood.hpp"

namespace lgm {

inline constexpr Index kMostFunctions = 1 + kMostShifts;

/// A latent function g that adds `multiple` times g to one parameter.
struct ParameterFunction {
  std::string name;  ///< "scale" or "zero".
  Index parameter;
  double multiple;
  double step;  ///< These two are as Likelihood::node_spacing and Likelihood::growth, but in g.
  double growth;
};

/// Vectors and matrices over the functions of each row. f is the first function.
using FunctionLanes = std::array<Lanes, kMostFunctions>;
using PairLanes = std::array<FunctionLanes, kMostFunctions>;

struct NestedTerms {
  Terms terms;  ///< The value, and the derivatives in the parameters.
  FunctionLanes slope;
  PairLanes lambda;  ///< Its lower triangle is that of 2 d loss / d covariance.
};

/// The further functions are g = mean + Lz, for standard normal z. Given z, f is normal, and the likelihood has fixed
/// parameters. So each expectation is a rule in z around the likelihood's own expectation over f.
class NestedRule {
 public:
  /// Only the lower triangle of the covariance is read.
  NestedRule(const Likelihood& likelihood, const std::vector<ParameterFunction>& functions, const Responses& responses,
             const FunctionLanes& mean, const PairLanes& covariance);

  NestedTerms loss(bool is_bayes);
  void moments(Lanes& y_mean, Lanes& y_variance);

  using Node = std::array<double, kMostShifts>;
  /// A coarser rule, which is enough for a distribution function.
  [[nodiscard]] std::vector<std::pair<Node, double>> mixture() const;
  /// The mean of one function at a node. f has `conditional_variance` about its own, and the others have none.
  [[nodiscard]] double mean_at(const Node& z, Index function, Index lane) const {
    return mean_[function][lane] + z[0] * spread_[0][function][lane] + z[1] * spread_[1][function][lane];
  }
  /// What a node adds to each parameter of the likelihood.
  [[nodiscard]] Node shifts_at(const Node& z, Index lane) const {
    Node shifts{own_shift_[lane], 0};
    for (Index k = 0; k < axes_; ++k)
      shifts[functions_[k].parameter] += functions_[k].multiple * mean_at(z, k + 1, lane);
    return shifts;
  }
  [[nodiscard]] const Lanes& conditional_variance() const { return variance_; }

 private:
  struct Sums;

  /// Prepares the responses at a node, and returns the mean of f there.
  Lanes move_to(const Node& z);
  void each_node(double refinement, const std::function<void(const Node&, double)>& visit) const;
  /// The trapezoid rule along one z, outward for as long as `visit` says that a node matters.
  bool march(Index axis, Node z, const std::function<bool(const Node&)>& visit) const;

  const Likelihood& likelihood_;
  const std::vector<ParameterFunction>& functions_;
  Index axes_;
  Responses responses_;
  Lanes own_shift_{};  ///< What each row adds to the first parameter before any function does.
  FunctionLanes mean_;
  std::array<FunctionLanes, kMostShifts> spread_{};  ///< How each function moves with each z.
  Lanes variance_;
  // These are for each z, as `each_normal_node` takes them.
  Node roughness_{};
  Node tilt_{};
  Node bayes_spacing_{};
};

}  // namespace lgm
