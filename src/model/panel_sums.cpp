#include "model/panel_sums.hpp"

#include "core/linalg.hpp"
#include "core/tiles.hpp"

namespace lgm {

Matrix unpack_triangle(ConstSpan packed, Index order) {
  Matrix full(order, order);
  each_tile(order, 2 * tile_width(order), [&](Index first, Index count) {
    for (Index j = first; j < first + count; ++j)
      std::copy_n(&packed[triangle_index(order, j, j)], order - j, &full(j, j));
  });
  mirror_lower(full);
  return full;
}

}  // namespace lgm
