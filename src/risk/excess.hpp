// The paper's excess-risk bounds for one run. All is in whitened coordinates, so the prior is N(0, I).
#pragma once

#include "core/point.hpp"
#include "core/spec.hpp"
#include "risk/bounds.hpp"
#include "risk/guarantee.hpp"

namespace lgm {

/// The factor r in the curvature bound B_H = c r: max |a|^2, or for a topic model Sigma's largest eigenvalue.
struct Reach {
  double squared;
  std::string meaning;
};

struct BoundedLoss {
  std::string corollary;
  std::string name;
  paper::LossConstants constants;
  double training_loss;  ///< The mean Gibbs loss, which stands in for the best weights' risk.
  Baseline baseline;
};

/// The assumptions on training that both theorems share.
void require_minimiser(const Spec& spec, const CertifyOptions& options, Guarantee& out);

/// Theorem 6 and its corollaries. It sets the value only if q lies in Q.
void bound_gibbs_excess(const Spec& spec, const Point& point, double rows, const Reach& reach, const BoundedLoss& loss,
                        Guarantee& out);

/// Theorem 14. It fills in the norms of Q in `setting` itself.
void bound_surrogate_excess(const Spec& spec, const Point& point, paper::SurrogateSetting setting, const Reach& reach,
                            Guarantee& out);

}  // namespace lgm
