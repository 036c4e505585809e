#pragma once

#include "store/run.hpp"

namespace lgm {

/// An earlier fit as the start of one with other options, for --init and for the next candidate of `select`. A GLM
/// keeps the distribution of its weights, under the prior and in the form that those options call for.
StoredModel carried_over(StoredModel earlier, const Spec& spec);

}  // namespace lgm
