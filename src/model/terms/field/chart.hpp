#pragma once

#include "model/terms/term.hpp"

namespace lgm {

/// The plane in which a field's sites lie. For longitudes and latitudes it is the stereographic projection about the
/// sites' centre, in km. That keeps angles, so it changes the field's equation only by the local scale.
class Chart {
 public:
  explicit Chart(const TermSource& source);
  static Record survey(const TermSource& source, const Survey& survey, const Rows& sample);

  [[nodiscard]] bool is_spherical() const { return axes_.has_value(); }
  [[nodiscard]] Eigen::Vector2d point(const Rows& rows, Index row) const;
  [[nodiscard]] std::vector<Index> columns() const { return {columns_[0], columns_[1]}; }
  /// The true length of a unit at a point.
  [[nodiscard]] double scale_at(const Eigen::Vector2d& point) const {
    return axes_ ? 1 / (1 + point.squaredNorm() / square(2 * kEarthRadius)) : 1;
  }
  /// The name of a weight at a point, in the data's own coordinates.
  [[nodiscard]] std::string label_at(const Eigen::Vector2d& point) const;

 private:
  static constexpr double kEarthRadius = 6371;

  std::string label_;
  std::array<Index, 2> columns_;
  std::optional<Eigen::Matrix3d> axes_;  ///< As rows: east, north and the centre.
};

}  // namespace lgm
