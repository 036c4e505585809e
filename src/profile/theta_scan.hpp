#pragma once

#include "profile/newton.hpp"

namespace lgm {

/// What nodes along one entry of theta say of it, with q and all the other entries at their best at each node.
struct ThetaScan {
  /// Theta at the ends of the entry's 95% interval. They are those of the profile, or under a hyperprior its quantiles.
  Vector lower;
  Vector upper;
  /// The mode, which is minus infinity for an sd at 0. Under a hyperprior: what gives its component's posterior mean.
  double estimate;
  /// Whether the posterior is so far from normal that the mode cannot stand for it. Then q at the `effective` value,
  /// with its linear response to the `variance` about that, has about the moments of the mixture over the nodes.
  bool is_integrated;
  double effective;
  double variance;
  double rise = 0;  ///< That of F at the effective value.

  static void fields(auto& self, auto visit) {
    visit("lower", self.lower);
    visit("upper", self.upper);
    visit("estimate", self.estimate);
    visit("is_integrated", self.is_integrated);
    visit("effective", self.effective);
    visit("variance", self.variance);
    visit("rise", self.rise);
  }
};

/// Collective. `error` is the entry's standard error at the mode, which is infinite if it has a `drift` to a boundary.
ThetaScan scan_theta(Profile& profile, const Newton& fitted, Index entry, double error, double drift);

/// For the log sd of a term of groups, the log of the sd of the target as the likelihood sees it. Otherwise NaN.
double log_unit_of(const Profile& profile, Index entry);

/// The term that has this entry of theta, or null if the likelihood has it.
const PlacedTerm* term_of_entry(const Profile& profile, Index entry);

}  // namespace lgm
