#pragma once

#include "core/record.hpp"

namespace lgm {

/// Even cells in a field's chart, at most 2^26 along each axis, so that a double can name each one.
struct SiteGrid {
  static constexpr double kSide = 0x1p26;

  SiteGrid(const Eigen::Vector2d& corner, const Eigen::Vector2d& steps, double reach = 0)
      : origin(corner), spacing(steps), snap(reach) {}
  explicit SiteGrid(const Record& structure)
      : SiteGrid(structure.vector("origin"), structure.vector("spacing"), structure.number("snap")) {}
  void save(Record& structure) const {
    structure.set_vector("origin", origin).set_vector("spacing", spacing).set("snap", snap);
  }

  /// A point in units of the cells.
  [[nodiscard]] Eigen::Array2d units_of(const Eigen::Vector2d& point) const {
    const Eigen::Array2d units = (point - origin).array() / spacing.array();
    return ((units - units.round()).abs() < snap).select(units.round(), units);
  }
  [[nodiscard]] Eigen::Vector2d point_at(const Eigen::Array2d& units) const {
    return origin.array() + units * spacing.array();
  }

  /// -1 for a point outside.
  [[nodiscard]] double key_of(const Eigen::Vector2d& point) const {
    const Eigen::Array2d cell = units_of(point).floor();
    return (cell >= 0 && cell < kSide).all() ? cell[0] * kSide + cell[1] : -1;
  }
  static Eigen::Array2d cell_of(double key) { return {std::floor(key / kSide), std::fmod(key, kSide)}; }
  [[nodiscard]] Eigen::Vector2d centre_of(double key) const { return point_at(cell_of(key) + 0.5); }

  Eigen::Vector2d origin;
  Eigen::Vector2d spacing;
  double snap;  ///< A point within so many cells of a line of the grid is on it, as those of a raster are.
};

}  // namespace lgm
