// Likelihoods with a model of their own for the zeros.
#pragma once

#include "loss/likelihood.hpp"

namespace lgm {

enum class Counts { poisson, negative_binomial, negative_binomial_1 };
inline Strings names_of(Counts) { return {"poisson", "negative-binomial", "negative-binomial-1"}; }

/// The counts' own parameters come first, and then the logit of a zero. A hurdle without that has no zeros.
std::unique_ptr<Likelihood> make_zero_inflated(Counts counts, ConstSpan parameters);
std::unique_ptr<Likelihood> make_hurdle(Counts counts, ConstSpan parameters);

/// For the logit g of a zero, which is the parameter at `place`, this leaves the losses of the two choices in `ends`:
/// softplus(-g) and softplus(g). sigmoid(g) is in `d_shape`.
inline void prepare_zeros(Responses& responses, double logit, Index place) {
  const std::optional<Lanes>& shift = responses.shifts[place];
  Lanes g;
  for (Index i = 0; i < kLanes; ++i) g[i] = logit + (shift ? (*shift)[i] : 0);
  const Logistic zero(g);
  responses.ends = {zero.mirrored_softplus, zero.softplus};
  responses.d_shape = zero.sigmoid;
}

}  // namespace lgm
