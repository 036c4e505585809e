#pragma once

#include "core/matrix.hpp"
#include "core/random.hpp"

namespace lgm {

/// Centres for the rows of `points`, by k-means++ and a few of Lloyd's steps. Each dimension is measured in units of
/// its spread. There are fewer than `count` if there are fewer distinct points.
Matrix kmeans(const Matrix& points, const Vector& spreads, Index count, const Random& random);

}  // namespace lgm
