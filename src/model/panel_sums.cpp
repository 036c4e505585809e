#include "model/panel_sums.hpp"

#include "core/linalg.hpp"

namespace lgm {

Matrix unpack_triangle(ConstSpan packed, Index order) {
  Matrix full(order, order);
  for (Index j = 0; j < order; ++j) std::copy_n(&packed[triangle_index(order, j, j)], order - j, &full(j, j));
  mirror_lower(full);
  return full;
}

}  // namespace lgm
