// The sparse Gaussian process. The weights are the whitened values of f at the inducing inputs.
#pragma once

#include "model/latent.hpp"

namespace lgm {

/// With `--inducing-init first`, the sample begins with the first rows of the data.
Setup set_up_gp(const Options& options, const Schema& schema, const Rows& sample, const Observation& observation);

/// Keeps references to the options and the schema.
std::unique_ptr<Latent> make_gp(const Options& options, const Schema& schema, const Record& structure);

}  // namespace lgm
