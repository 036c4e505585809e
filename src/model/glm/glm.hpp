// The generalised linear model: f = w'x, where x is 1, the standardised numeric columns and the levels' indicators.
#pragma once

#include "model/latent.hpp"

namespace lgm {

// ModelDefinition, in model/kinds.hpp, documents these three functions.
Index count_glm_weights(const Spec& spec, const Schema& schema, const Rows& sample);
Setup set_up_glm(const Spec& spec, const Schema& schema, const Rows& sample, const Observation& observation);
std::unique_ptr<Latent> make_glm(const Spec& spec, const Schema& schema, const Record& structure);

}  // namespace lgm
