// The structure and the starting point of a GP.
#pragma once

#include "model/latent.hpp"

namespace lgm {

/// Where q starts: at 0 and narrow, since under the prior a rate exp(f) can overflow.
Point narrow_q(Index inducing, Index functions, const Vector& theta);

/// The global rows that the next three want to see.
std::vector<Index> gp_rows_to_sample(const Spec& spec, Index rows);
/// 0 if a file decides.
Index count_inducing(const Spec& spec, const Schema& schema, const Rows& sample);
/// The start has only the latent function's part of theta, here and below.
Setup set_up_gp(const Spec& spec, const Schema& schema, const Rows& sample, const Observation& observation);
/// For --init. It keeps the kernel and the posterior of f, but takes new inducing inputs if another number of them is
/// wanted, or if the earlier ones miss the new rows.
Setup adapt_gp(const Spec& spec, const Schema& schema, const Rows& sample, const Setup& earlier);
/// The exact GP of a sample that holds all the rows, from the earlier kernel and posterior.
Setup cover_inputs(const Spec& spec, const Schema& schema, const Rows& sample, const Setup& earlier);
/// Adds up to `count` of the sample's inputs, each where the conditional variance is then largest. The posterior of f,
/// which is of one function and has a full covariance, stays the same. If the default jitter hides what is left, it
/// is lowered first.
Setup add_inducing(const Spec& spec, const Schema& schema, const Rows& sample, const Setup& earlier, Index count);

}  // namespace lgm
