// Expectations under a Gaussian are means over fixed points, so an objective is a smooth function of q.
#pragma once

#include "core/matrix.hpp"

namespace lgm {

/// Rows of points whose first three moments are exactly the standard normal's: whitened draws, and their negatives. The
/// count is raised to a multiple of 4 above twice the dimension. From 512 on they are shifted Sobol points.
Matrix normal_points(Index count, Index dimension, std::uint64_t seed, Index set = 0);

/// Several sets of points, which documents use in rotation, so that no set's error is shared by the whole corpus.
class PointBank {
 public:
  PointBank(Index count, Index dimension, std::uint64_t seed);
  [[nodiscard]] const Matrix& of(Index document) const { return sets_[document % std::ssize(sets_)]; }

 private:
  std::vector<Matrix> sets_;
};

}  // namespace lgm
