#pragma once

#include "store/run.hpp"

namespace lgm {

/// Gives the point of an earlier run the form, dense or sparse, that this run's options call for.
void convert_posterior(StoredModel& stored);

}  // namespace lgm
