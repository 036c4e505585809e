#pragma once

#include "model/latent.hpp"

namespace lgm {

std::unique_ptr<Latent> make_gp(const Spec& spec, const Schema& schema, const Record& structure);

/// For each feature, how much f's posterior mean depends on it: the root of half the mean squared change when that
/// column is swapped between rows of the sample. `point` is the latent function's.
Vector gp_importance(const Spec& spec, const Schema& schema, const Record& structure, const Point& point,
                     const Rows& sample);

}  // namespace lgm
