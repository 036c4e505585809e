// The structure and the starting point of a GP.
#pragma once

#include "model/latent.hpp"

namespace lgm {

/// Where q starts: at 0 and narrow, since under the prior a rate exp(f) can overflow.
Point narrow_q(Index inducing, Index functions, const Vector& theta);

Index count_gp_weights(const Spec& spec, const Schema& schema, const Rows& sample);
Setup set_up_gp(const Spec& spec, const Schema& schema, const Rows& sample, const Observation& observation);
/// For --init. It keeps the kernel and the posterior of f, but takes new inducing inputs if another number of them is
/// wanted, or if the earlier ones miss the new rows.
Setup adapt_gp(const Spec& spec, const Schema& schema, const Rows& sample, const Setup& earlier);

}  // namespace lgm
