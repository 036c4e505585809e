#pragma once

#include "data/shard.hpp"
#include "train/checkpoints.hpp"

namespace lgm {

/// It is collective, and runs the training loop for a model whose posterior is sparse. `test` may be null.
Status fit_sparse(Cluster& cluster, Run& run, const Model& model, Shard training, const Shard* test, bool is_new,
                  int threads, Checkpoints& checkpoints, Observer& observer);

}  // namespace lgm
