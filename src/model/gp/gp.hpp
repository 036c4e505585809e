// The sparse Gaussian process. The weights are the whitened values of f at the inducing inputs.
#pragma once

#include "model/latent.hpp"

namespace lgm {

// ModelDefinition, in model/kinds.hpp, documents these three functions.
Index count_gp_weights(const Spec& spec, const Schema& schema, const Rows& sample);
/// With `--inducing-init first`, the sample begins with the first rows of the data.
Setup set_up_gp(const Spec& spec, const Schema& schema, const Rows& sample, const Observation& observation);
std::unique_ptr<Latent> make_gp(const Spec& spec, const Schema& schema, const Record& structure);

}  // namespace lgm
