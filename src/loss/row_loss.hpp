#pragma once

#include "core/objective.hpp"
#include "loss/likelihood.hpp"

namespace lgm {

/// The distribution of each row's latent function f under q. Given the weights, f has the variance `conditional` (s),
/// which is 0 in a GLM. Its conditional mean depends on the weights, and under q has the mean `mean` (mu) and the
/// variance `variance` (v).
struct LatentLanes {
  Lanes mean;
  Lanes variance;
  Lanes conditional;
};

struct RowLoss {
  Terms terms;  ///< d_variance is the derivative in v.
  Lanes d_conditional;
};

/// The loss of an objective that is a sum over rows: any but `joint`. `responses` must be prepared.
/// Derivatives in the likelihood's parameters are available under the plain log loss only.
void row_loss(const LikelihoodKind& kind, const Likelihood& likelihood, const Loss& loss, const Responses& responses,
              const LatentLanes& latent, RowLoss& out);

}  // namespace lgm
