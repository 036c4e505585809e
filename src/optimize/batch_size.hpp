// How many rows a minibatch has. That depends on the data and on the progress so far, and never on the ranks.
#pragma once

#include "core/matrix.hpp"

namespace lgm {

Index first_batch_rows(Index weights);

/// The size of the next iteration's batches, which is never less than `present`. `scores` has the least validation loss
/// after each iteration so far.
Index grown_batch_rows(Index present, Index weights, Index all_rows, Index steps, const Vector& scores);

}  // namespace lgm
