#pragma once

#include "model/terms/field/chart.hpp"
#include "model/terms/field/site_grid.hpp"

namespace lgm {

/// A field whose weights are its values at the nodes of a mesh, with a sparse precision.
Term make_meshed_field(const TermSource& source);

/// The level of the mesh that a site in this finest cell needs. Where the chart is stretched, a larger one is as fine.
inline int level_for_site(const Chart& chart, const SiteGrid& grid, const Eigen::Array2d& cell) {
  return chart.is_spherical() ? std::ilogb(1 / chart.scale_at(grid.point_at(cell))) : 0;
}

}  // namespace lgm
