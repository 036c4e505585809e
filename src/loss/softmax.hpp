// The Gibbs loss E[-log p] and the Bayes loss -log E p of a softmax, under a Gaussian distribution of its logits.
#pragma once

#include "loss/several.hpp"

namespace lgm {

/// `classes` has each row's class, or -1 for none. The Gibbs slopes of such a row are its predictive probabilities.
/// There is a function for each class, and the functions are independent. The error is under 1e-6.
void independent_softmax(const double* classes, const VectorMarginals& latent, bool is_bayes, VectorSlopes& out);

/// The same for correlated functions, of which class 0 has none: its logit is 0. The expectation is a mean over about
/// so many fixed points, and the derivatives are exactly those of that mean.
void correlated_softmax(const double* classes, const VectorMarginals& latent, Index points, bool is_bayes,
                        VectorSlopes& out);

}  // namespace lgm
