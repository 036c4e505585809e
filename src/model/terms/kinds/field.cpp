// field(u, v): the stationary field of field/matern.hpp. This chooses its weights: the sites if they are few, and
// otherwise a mesh that is fine near them and grows coarser with the distance.
#include "core/error.hpp"
#include "model/terms/copies.hpp"
#include "model/terms/field/exact_field.hpp"
#include "model/terms/field/mesh.hpp"
#include "model/terms/field/meshed_field.hpp"

namespace lgm {
namespace {

/// The step between the values, if they are those of a raster. Otherwise 0.
double raster_step(Vector values) {
  std::ranges::sort(values);
  const double span = values[values.size() - 1] - values[0];
  double least = span;
  for (Index k = 1; k < values.size(); ++k) {
    if (const double gap = values[k] - values[k - 1]; gap > 1e-6 * span) least = std::min(least, gap);
  }
  // Rounded coordinates make the least gap too rough to count many steps by, so it is refined on the way.
  double step = least;
  for (const double value : values) {
    const double steps = std::round((value - values[0]) / step);
    if (!(std::abs(value - values[0] - steps * step) < 0.05 * step)) return 0;
    if (steps > 0) step = (value - values[0]) / steps;
  }
  const Eigen::ArrayXd steps = (values.array() - values[0]) / step;
  return (steps - steps.round()).abs().maxCoeff() < 0.01 ? step : 0;
}

class FieldSurvey {
 public:
  FieldSurvey(const TermSource& source, const Survey& survey)
      : source_(source),
        survey_(survey),
        sample_(survey.sample(kSampledSites)),
        structure_(Chart::survey(source, survey, Rows(sample_))),
        chart_({source.call, source.spec, source.schema, structure_, 0}) {
    const Vector most = survey.maximum_of_all(4, [&](const Rows& rows, Vector& out) {
      for (Index i = 0; i < rows.count(); ++i) {
        const Eigen::Vector2d point = chart_.point(rows, i);
        out = out.cwiseMax(Eigen::Vector4d(-point[0], -point[1], point[0], point[1]));
      }
    });
    low_ = -most.head(2);
    extent_ = (most.tail(2) - low_).maxCoeff();
    if (!chart_.is_spherical() && (most.tail(2) - low_).minCoeff() == 0)
      refuse_option("formula", "has {}, but one of its columns is constant.", source.call.label);
    if (extent_ == 0) refuse_option("formula", "has {}, but all the rows are at one site.", source.call.label);
    std::vector<std::pair<double, double>> points;
    for (Index i = 0; i < sample_.rows; ++i)
      points.emplace_back(chart_.point(Rows(sample_), i)[0], chart_.point(Rows(sample_), i)[1]);
    std::ranges::sort(points);
    points.erase(std::unique(points.begin(), points.end()), points.end());
    sites_.resize(2, std::ssize(points));
    for (Index k = 0; k < sites_.cols(); ++k) sites_.col(k) << points[k].first, points[k].second;
  }

  Record run() && {
    // Fewer values of the field say too little of its shape, and leave it Matern's.
    constexpr Index kFewestForScales = 2500;
    constexpr Index kFewestForAxes = 5000;
    const Index values = std::min(survey_.rows(), sites_.cols() * source_.copies * source_.slices);
    const bool has_axes = values >= kFewestForAxes && !chart_.is_spherical();
    structure_.set("theta_size", Index{has_axes ? 5 : (values >= kFewestForScales ? 3 : 2)});
    if (!source_.call.spacing && take_sites()) return std::move(structure_);
    const Frame fine = source_.call.spacing ? given_frame(*source_.call.spacing) : choose_frame();
    Record whole = with_mesh(structure_, fine);
    if (source_.call.spacing || source_.slices > 1 || sites_.cols() < kFewestForAxes) return whole;
    // Many sites tell the shapes of the fine and the broad variation apart, which one mixture of scales cannot have.
    constexpr int kCoarserLevels = 3;
    const Frame broad{{fine.grid.origin, fine.grid.spacing * (1 << kCoarserLevels)}, fine.top - kCoarserLevels};
    whole.set("theta_size", Index{has_axes ? 4 : 2});
    return whole.set_group("broad", with_mesh(structure_.set("theta_size", Index{2}), broad));
  }

 private:
  static constexpr Index kSampledSites = 200'000;

  [[nodiscard]] Vector keys_of_all(const SiteGrid& grid) const {
    return survey_.distinct([&](const Rows& rows, Index i) { return grid.key_of(chart_.point(rows, i)); });
  }

  /// The exact covariance costs the cube of the sites for each copy and slice. A mesh for slices costs more than that
  /// unless the sites are many.
  bool take_sites() {
    constexpr double kMostSites = 1000;
    const double most = std::min(
        kMostSites, source_.slices > 1
                        ? std::max(500.0, std::cbrt(2e10 / static_cast<double>(source_.copies * source_.slices)))
                        : std::cbrt(3e9 / static_cast<double>(source_.copies)));
    if (static_cast<double>(sites_.cols()) > most) return false;
    const double step = extent_ / (SiteGrid::kSide - 1);
    const SiteGrid grid(low_.array() - step / 2, Eigen::Vector2d::Constant(step));
    const Vector keys = keys_of_all(grid);
    if (static_cast<double>(keys.size()) > most) return false;
    grid.save(structure_.set_vector("sites", keys));
    return true;
  }

  /// A grid whose sites lie in the middle one of 3 x 3 squares of the level `top`.
  struct Frame {
    SiteGrid grid;
    int top;
  };
  [[nodiscard]] Frame frame(const Eigen::Vector2d& spacing, double snap = 0) const {
    const int top = std::max(std::ilogb(extent_ / spacing.minCoeff() + 1) + 1, 1);
    return {{low_ - std::ldexp(1.0, top) * spacing, spacing, snap}, top};
  }

  [[nodiscard]] std::vector<std::uint64_t> leaves_for(const Frame& at, const Vector& keys, Index& occupied) const {
    std::vector<Mesh::Cell> wanted;
    std::vector<std::uint64_t> seen;
    for (const double key : keys) {
      const Eigen::Array2d cell = SiteGrid::cell_of(key);
      const int level = std::min(level_for_site(chart_, at.grid, cell), at.top);
      seen.push_back(Mesh::Cell{level, static_cast<int>(cell[0]) >> level, static_cast<int>(cell[1]) >> level}.key());
    }
    std::ranges::sort(seen);
    std::transform(seen.begin(), std::unique(seen.begin(), seen.end()), std::back_inserter(wanted), Mesh::Cell::of);
    occupied = std::ssize(wanted);
    return Mesh::leaves_around(wanted, at.top);
  }

  /// For the sample: the number of cells, and the share of the sites that are the first in theirs.
  [[nodiscard]] std::pair<double, double> try_frame(const Frame& at) const {
    Index occupied = 0;
    const Vector keys = Vector::NullaryExpr(sites_.cols(), [&](Index k) { return at.grid.key_of(sites_.col(k)); });
    const auto cells = static_cast<double>(leaves_for(at, keys, occupied).size());
    return {cells, static_cast<double>(occupied) / static_cast<double>(sites_.cols())};
  }

  /// Cells are fine enough once sites seldom share one, and a raster's sites are the nodes themselves. The most cells
  /// are those for which a factor takes about a second.
  [[nodiscard]] Frame choose_frame() const {
    constexpr double kOwnCellShare = 0.95;
    const auto slices = static_cast<double>(source_.slices);
    const auto copies = static_cast<double>(source_.copies);
    const double of_copy =
        copies > 1 ? std::min(160'000.0, 10 * static_cast<double>(survey_.rows())) / copies : 160'000;
    const double most = std::max(of_copy / std::pow(slices, 1.5), 1000.0);
    const double fewest = std::min(most, 10'000.0);
    const Eigen::Vector2d steps = chart_.is_spherical()
                                      ? Eigen::Vector2d::Zero()
                                      : Eigen::Vector2d(raster_step(sites_.row(0)), raster_step(sites_.row(1)));
    if (steps.minCoeff() > std::max(steps.maxCoeff() / 2, extent_ * 1e-5)) {
      double parts = 1;
      const auto raster = [&](double cuts) { return frame(steps / cuts, 0.02 * cuts); };
      const double cells = try_frame(raster(1)).first;
      while (cells < fewest && parts < 8 && try_frame(raster(2 * parts)).first < fewest) parts *= 2;
      if (cells <= std::min(most, std::max(fewest, 20.0 * static_cast<double>(sites_.cols())))) return raster(parts);
    }
    double spacing = std::ldexp(extent_, -12);
    for (int halvings = 0; halvings < 7; ++halvings) {
      const auto [cells, share] = try_frame(frame(Eigen::Vector2d::Constant(spacing)));
      const bool is_too_fine = cells > most || (cells > fewest && share > kOwnCellShare);
      spacing *= std::exp2(std::ldexp(is_too_fine ? 5 : -5, -halvings));
    }
    return frame(Eigen::Vector2d::Constant(spacing));
  }

  [[nodiscard]] Frame given_frame(double spacing) const {
    if (spacing < std::ldexp(extent_, -23))
      refuse_option("formula", "gives {} the spacing {}, but its sites span {:.3g}. Choose a larger spacing.",
                    source_.call.label, spacing, extent_);
    return frame(Eigen::Vector2d::Constant(spacing));
  }

  [[nodiscard]] Record with_mesh(Record structure, const Frame& at) const {
    constexpr double kMostCells = 4e6;
    const TermCall& call = source_.call;
    Index occupied = 0;
    const std::vector<std::uint64_t> leaves = leaves_for(at, keys_of_all(at.grid), occupied);
    if (static_cast<double>(leaves.size()) > kMostCells)
      refuse_option("formula", "gives {} a mesh of {} cells, but at most {:.0f} fit. Choose a larger spacing.",
                    call.label, leaves.size(), kMostCells);
    Array cells{Matrix(leaves.size(), 3), {"", ""}, true};
    for (Index k = 0; k < cells.values.rows(); ++k) {
      const Mesh::Cell cell = Mesh::Cell::of(leaves[k]);
      cells.values.row(k) << cell.level, cell.i, cell.j;
    }
    constexpr double kEarthsGirth = 20'000;
    const double extent =
        (chart_.is_spherical() ? std::min(extent_, kEarthsGirth) : extent_) / std::sqrt(at.grid.spacing.prod());
    at.grid.save(structure.set("cells", std::move(cells)).set("extent", std::max(extent, 1.0)));
    return structure;
  }

  const TermSource& source_;
  const Survey& survey_;
  Columns sample_;
  Record structure_;
  Chart chart_;
  Eigen::Vector2d low_;
  double extent_;
  Eigen::Matrix2Xd sites_;  ///< The distinct ones of the sample.
};

}  // namespace

TermDefinition field_definition() {
  return {[](const TermSource& source, const Survey& survey, const Observation&) {
            return FieldSurvey(source, survey).run();
          },
          [](const TermSource& source) {
            return source.structure.has("sites") ? make_exact_field(source) : make_meshed_field(source);
          }};
}

}  // namespace lgm
