// A field on a mesh: the entries of its rows, and what lies between and beyond its nodes. Lengths are in units of the
// finest cells.
#include "model/terms/field/meshed_field.hpp"

#include <map>
#include <numbers>

#include "core/linalg.hpp"
#include "model/terms/field/matern.hpp"
#include "model/terms/field/mesh_prior.hpp"
#include "model/terms/summed.hpp"

namespace lgm {
namespace {

std::vector<std::uint64_t> stored_leaves(const Record& structure) {
  std::vector<std::uint64_t> leaves;
  const MatrixOf<std::int32_t> cells = structure.matrix("cells").cast<std::int32_t>();
  for (const auto& cell : cells.rowwise()) leaves.push_back(Mesh::Cell{cell[0], cell[1], cell[2]}.key());
  return leaves;
}

class MeshedField {
 public:
  explicit MeshedField(const TermSource& source)
      : chart_(source),
        grid_(source.structure),
        mesh_(stored_leaves(source.structure)),
        pads_(source.structure.has("is_padded")),
        parts_(source.structure.integer("theta_size") > 3 ? 3 : 2) {}

  [[nodiscard]] Index size() const { return mesh_.size(); }
  [[nodiscard]] Index penalty_count() const { return count_mesh_penalties(parts_); }
  [[nodiscard]] double unit_length() const { return std::sqrt(grid_.spacing.prod()); }

  /// The pairs of its nodes and a coarser mesh's that share a point. Each of its cells lies within one of those.
  [[nodiscard]] std::vector<std::array<Index, 2>> pairs_with(const MeshedField& coarser) const {
    std::vector<std::uint64_t> keys;
    for (const std::uint64_t key : mesh_.leaves()) {
      const Mesh::Cell cell = Mesh::Cell::of(key);
      const Eigen::Array2d centre = Eigen::Array2d(cell.i + 0.5, cell.j + 0.5) * std::ldexp(1.0, cell.level);
      const Mesh::Interpolation around = coarser.mesh_.at(coarser.grid_.units_of(grid_.point_at(centre)));
      for (const auto& own : mesh_.at(centre).entries) {
        for (const auto& other : around.entries) keys.push_back(SparsePattern::key(own.first, other.first));
      }
    }
    std::vector<std::array<Index, 2>> pairs;
    SparsePattern::from_keys(size(), std::move(keys)).each([&](Index own, Index other, Index /*at*/) {
      pairs.push_back({own, other});
    });
    return pairs;
  }

  [[nodiscard]] const Chart& chart() const { return chart_; }

  [[nodiscard]] MeshOperators operators() const {
    Mesh::Elements elements = mesh_.elements(pads_);
    for (Index node = 0; node < size(); ++node)
      elements.areas[node] *= square(chart_.scale_at(grid_.point_at(mesh_.node(node))));
    return {std::move(elements), parts_, grid_.spacing[0] / grid_.spacing[1], points()};
  }

  [[nodiscard]] Matrix points() const {
    Matrix all(2, size());
    for (Index node = 0; node < size(); ++node) all.col(node) = grid_.point_at(mesh_.node(node));
    return all;
  }

  void fill(const Rows& rows, const BasisState& state, EntriesRef out) const {
    for (Index i = 0; i < rows.count(); ++i) {
      const Located at = locate(chart_.point(rows, i), state.theta);
      for (Index slot = 0; const auto& [node, value] : at.inside.entries) {
        out.weights(i, slot) = node;
        out.values(i, slot++) = at.correlation * value;
      }
      out.unseen[i] += at.unseen;
    }
  }

  /// What cells of one size miss is taken to be the field's part at higher frequencies, independently of other sizes.
  static JointNormal unseen(const std::shared_ptr<const MeshedField>& field, const Rows& rows,
                            const BasisState& state) {
    struct Members {
      std::vector<Index> rows;
      std::vector<double> sds;
    };
    std::map<int, Members> by_size;
    for (Index i = 0; i < rows.count(); ++i) {
      const Located at = field->locate(field->chart_.point(rows, i), state.theta);
      Members& own = by_size[at.correlation < 1 ? -1 : at.excess];
      own.rows.push_back(i);
      own.sds.push_back(std::sqrt(at.unseen));
    }
    std::vector<JointNormal::Piece> pieces;
    for (const auto& [excess, own] : by_size) {
      const auto points = std::make_shared<Matrix>(own.rows.size(), 2);
      for (Index k = 0; k < points->rows(); ++k) points->row(k) = field->chart_.point(rows, own.rows[k]);
      const FieldShape shape = FieldShape(state.theta).above(excess < 0 ? 0 : std::ldexp(kResolvedFrequency, -excess));
      const auto covariance = [=, correlation = std::make_shared<const FieldCorrelation>(shape)](Index i, Index j) {
        return (*correlation)(field->squared_distance(shape, points->row(i), points->row(j)));
      };
      pieces.emplace_back(own.rows, JointNormal::of_covariance(*points, covariance).scaled(as_vector(own.sds)));
    }
    return JointNormal::of_pieces(rows.count(), std::move(pieces));
  }

  [[nodiscard]] WeightLabels labels() const {
    WeightLabels all;
    for (Index node = 0; node < size(); ++node) all.levels.push_back(chart_.label_at(grid_.point_at(mesh_.node(node))));
    return all;
  }

  [[nodiscard]] std::string describe(ConstSpan theta) const {
    return fmt::format("a mesh of {} nodes, in cells of {:.3g}{} at the sites, with {}", size(), unit_length(),
                       chart_.is_spherical() ? " km" : "", FieldShape(theta).describe(unit_length()));
  }

 private:
  /// Cells of side 1 carry about as much variance as the frequencies below this.
  static constexpr double kResolvedFrequency = 2.4;

  struct Located {
    Mesh::Interpolation inside;  ///< At the nearest point of the mesh.
    double correlation = 1;      ///< With that point.
    int excess = 0;              ///< By how many levels its cell is larger than a site's.
    double unseen = 0;
  };

  [[nodiscard]] double squared_distance(const FieldShape& shape, const Eigen::Vector2d& a,
                                        const Eigen::Vector2d& b) const {
    return shape.squared_distance(a[0] - b[0], a[1] - b[1]) * chart_.scale_at(a) * chart_.scale_at(b) /
           grid_.spacing.prod();
  }

  /// Beyond the mesh, a point is predicted from the nearest of its edge. A cell that is larger than those at the sites
  /// lacks some of the variance that they carry.
  [[nodiscard]] Located locate(const Eigen::Vector2d& point, ConstSpan theta) const {
    const Eigen::Array2d units = grid_.units_of(point);
    const Eigen::Array2d nearest = units.max(0).min(mesh_.corner());
    Located out{mesh_.at(nearest)};
    out.excess = std::max(out.inside.level - level_for_site(chart_, grid_, nearest.floor()), 0);
    if (out.excess == 0 && (units == nearest).all()) return out;
    const FieldShape shape(theta);
    if (out.excess > 0)
      out.unseen =
          shape.above(std::ldexp(kResolvedFrequency, -out.excess)).variance - shape.above(kResolvedFrequency).variance;
    if ((units == nearest).all()) return out;
    const auto correlation = correlations_.at(theta, [&] { return FieldCorrelation(shape); });
    out.correlation = (*correlation)(squared_distance(shape, point, grid_.point_at(nearest)));
    out.unseen = std::lerp(shape.variance, out.unseen, square(out.correlation));
    return out;
  }

  Chart chart_;
  SiteGrid grid_;
  Mesh mesh_;
  bool pads_;
  Index parts_;
  ByTheta<FieldCorrelation> correlations_{11};
};

Term meshed_term(const TermSource& source, const std::shared_ptr<const MeshedField>& field) {
  Prior prior = mesh_prior(field->size(), std::bind_front(&MeshedField::operators, field));
  prior.points = std::bind_front(&MeshedField::points, field);
  FieldShape::add_to(prior, source.structure.integer("theta_size"), source.log_unit, source.structure.number("extent"),
                     1, source.call.label, field->unit_length());
  return {.label = source.call.label,
          .kind = Term::Kind::smooth,
          .basis = {field->size(), 4, false, std::bind_front(&MeshedField::fill, field)},
          .prior = std::move(prior),
          .labels = std::bind_front(&MeshedField::labels, field),
          .columns = field->chart().columns(),
          .unseen = std::bind_front(&MeshedField::unseen, field),
          .describe = std::bind_front(&MeshedField::describe, field)};
}

}  // namespace

Term make_meshed_field(const TermSource& source) {
  const auto field = std::make_shared<const MeshedField>(source);
  Term fine = meshed_term(source, field);
  if (!source.structure.has("broad")) return fine;
  TermCall call = source.call;
  call.label += ".broad";
  const TermSource of_broad{call, source.spec, source.schema, source.structure.group("broad"), source.log_unit};
  const auto coarser = std::make_shared<const MeshedField>(of_broad);
  Term broad = meshed_term(of_broad, coarser);
  // The fine part starts with a range of two of the coarse cells. The data may well need no broad part.
  fine.prior.start[1] = std::log(std::numbers::sqrt2 * field->unit_length() / coarser->unit_length());
  broad.prior.components = [all = broad.prior.components](ConstSpan theta, double unit) {
    std::vector<Component> own = all(theta, unit);
    for (Component& each : own) each.kind = Component::Kind::shape;
    return own;
  };
  Term sum = summed(fine, broad, field->penalty_count(), [field, coarser] { return field->pairs_with(*coarser); });
  sum.describe = [field, coarser, split = fine.prior.start.size()](ConstSpan theta) {
    return fmt::format("{}. A second field with {:.2g} times that sd has {}", field->describe(theta.first(split)),
                       std::exp(theta[split] - theta[0]), coarser->describe(theta.subspan(split)));
  };
  return sum;
}

}  // namespace lgm
