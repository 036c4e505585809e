#include "model/terms/field/chart.hpp"

#include <Eigen/Geometry>
#include <numbers>

#include "core/error.hpp"
#include "data/formula_columns.hpp"

namespace lgm {
namespace {

constexpr double kDegree = std::numbers::pi / 180;

Eigen::Vector3d on_unit_sphere(double longitude, double latitude) {
  const double across = std::abs(latitude) == 90 ? 0 : std::cos(latitude * kDegree);
  const double angle = (longitude - 360 * std::floor(longitude / 360)) * kDegree;
  return {across * std::cos(angle), across * std::sin(angle), std::sin(latitude * kDegree)};
}

void require_degrees(const std::string& label, double longitude, double latitude) {
  if (std::abs(latitude) <= 90 && std::abs(longitude) <= 360) return;
  refuse_option("formula",
                "has {} on the sphere, which takes a longitude and then a latitude in degrees, but a {} is {}.", label,
                std::abs(latitude) > 90 ? "latitude" : "longitude", std::abs(latitude) > 90 ? latitude : longitude);
}

}  // namespace

Chart::Chart(const TermSource& source)
    : label_(source.call.label),
      columns_{column_of(source.schema, source.call.inputs[0]), column_of(source.schema, source.call.inputs[1])} {
  if (!source.structure.has("centre")) return;
  const Eigen::Vector3d centre = source.structure.vector("centre");
  const Eigen::Vector3d east = on_unit_sphere(std::atan2(centre[1], centre[0]) / kDegree + 90, 0);
  axes_.emplace() << east.transpose(), centre.cross(east).transpose(), centre.transpose();
}

Record Chart::survey(const TermSource& source, const Survey& survey, const Rows& sample) {
  if (!source.call.is_spherical) return {};
  const auto [longitudes, latitudes] = Chart(source).columns_;
  const auto [west, east] = survey.range(longitudes);
  const auto [south, north] = survey.range(latitudes);
  require_degrees(source.call.label, west, south);
  require_degrees(source.call.label, east, north);
  // Sites that cover the globe evenly have no centre, and then any serves.
  Eigen::Vector3d sum = 1e-6 * on_unit_sphere(11, 13);
  for (Index i = 0; i < sample.count(); ++i)
    sum += on_unit_sphere(sample.column(longitudes)[i], sample.column(latitudes)[i]);
  return Record().set_vector("centre", sum.normalized());
}

Eigen::Vector2d Chart::point(const Rows& rows, Index row) const {
  constexpr double kLeastChordToAntipode = 2e-3;  // 13 km. Nearer points lie on that circle.
  Eigen::Vector2d given(rows.column(columns_[0])[row], rows.column(columns_[1])[row]);
  if (!axes_) return given;
  require_degrees(label_, given[0], given[1]);
  const Eigen::Vector3d turned = axes_->lazyProduct(on_unit_sphere(given[0], given[1]));
  if (1 + turned[2] > square(kLeastChordToAntipode) / 2) return 2 * kEarthRadius * turned.head<2>() / (1 + turned[2]);
  const double angle = std::atan2(turned[1], turned[0]);
  return 4 * kEarthRadius / kLeastChordToAntipode * Eigen::Vector2d(std::cos(angle), std::sin(angle));
}

std::string Chart::label_at(const Eigen::Vector2d& point) const {
  if (!axes_) return fmt::format("{}[{:.8g}, {:.8g}]", label_, point[0], point[1]);
  const double scale = scale_at(point);
  const Eigen::Vector3d at = axes_->transpose().lazyProduct(
      Eigen::Vector3d(scale * point[0] / kEarthRadius, scale * point[1] / kEarthRadius, 2 * scale - 1));
  return fmt::format("{}[{:.5f}, {:.5f}]", label_, std::atan2(at[1], at[0]) / kDegree,
                     std::atan2(at[2], at.head<2>().norm()) / kDegree);
}

}  // namespace lgm
