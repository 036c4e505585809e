// Finite elements for the field's equation (Lindgren, Rue and Lindstrom 2011). With the lumped mass C, the stiffness G
// in the metric of H, and K_r = kappa_r^2 C + G,
//
//   Q = tau K_1 C^-1 K_2 = tau (kappa^4 C + 2 c kappa^2 G + G C^-1 G).
//
// Lengths are in units of the finest cells.
#include "model/terms/field/meshed_field.hpp"

#include <map>
#include <numbers>

#include "core/linalg.hpp"
#include "model/terms/field/matern.hpp"
#include "model/terms/field/mesh.hpp"
#include "model/terms/summed.hpp"
#include "posterior/sparse_cholesky.hpp"

namespace lgm {
namespace {

std::vector<std::uint64_t> stored_leaves(const Record& structure) {
  std::vector<std::uint64_t> leaves;
  const MatrixOf<std::int32_t> cells = structure.matrix("cells").cast<std::int32_t>();
  for (const auto& cell : cells.rowwise()) leaves.push_back(Mesh::Cell{cell[0], cell[1], cell[2]}.key());
  return leaves;
}

void add_lower_triangle(const Mesh::Sparse& matrix, Index penalty, std::vector<PenaltyEntry>& all) {
  for (Index row = 0; row < matrix.outerSize(); ++row) {
    for (Mesh::Sparse::InnerIterator entry(matrix, row); entry && entry.index() <= row; ++entry) {
      if (entry.value() != 0) all.push_back(PenaltyEntry::at(row, entry.index(), penalty, entry.value()));
    }
  }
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

  /// C, the parts of G, and the products of each two parts.
  [[nodiscard]] std::vector<PenaltyEntry> penalties() const {
    Operators& own = operators();
    const std::scoped_lock lock(making_);
    if (!own.of_q.empty()) return own.of_q;
    own.of_q = own.of_k;
    for (Index a = 0, penalty = 1 + parts_; a < parts_; ++a) {
      for (Index b = 0; b <= a; ++b) {
        Mesh::Sparse left = own.elements.stiffness[a];
        for (Index node = 0; node < size(); ++node) {
          for (Mesh::Sparse::InnerIterator entry(left, node); entry; ++entry)
            entry.valueRef() /= own.elements.areas[node];
        }
        const Mesh::Sparse both = left * own.elements.stiffness[b];
        add_lower_triangle(a == b ? both : Mesh::Sparse(both + Mesh::Sparse(both.transpose())), penalty++, own.of_q);
      }
    }
    return own.of_q;
  }

  [[nodiscard]] PriorScales scales(ConstSpan theta) const {
    PriorScales out = without_roots(theta);
    out.log_determinant += roots_at(theta)->log_determinant;
    return out;
  }

  /// The slope of log det K_r is tr(K_r^-1 dK_r).
  [[nodiscard]] PriorScales slope(ConstSpan theta, Index entry) const {
    PriorScales out = slope_by_difference([this](ConstSpan at) { return without_roots(at); }, theta, entry);
    if (entry == 0) return out;
    const FieldShape shape(theta);
    const auto traces = traces_at(theta);
    const Eigen::Array2d of_mass = shape.roots() * traces->row(0).transpose().array();
    if (entry == 1) out.log_determinant += 2 * of_mass.sum();
    const bool is_spread = entry == 2 && FieldShape::has_spread(theta);
    if (is_spread)
      out.log_determinant += (of_mass[1] - of_mass[0]) * shape.spread / std::sqrt(square(shape.spread) - 1);
    if (entry == 1 || is_spread) return out;
    const auto of_metric = [this](ConstSpan at) { return PriorScales{metric(FieldShape(at))}; };
    out.log_determinant +=
        slope_by_difference(of_metric, theta, entry).of_penalties.dot(traces->bottomRows(parts_).rowwise().sum());
    return out;
  }

  /// Q^-1 = K_2^-1 C K_1^-1 / tau.
  [[nodiscard]] Matrix pull_products(ConstSpan theta, const Vector& mean) const {
    const Operators& own = operators();
    const auto times_parts = [&](const Vector& x) {
      Matrix out(size(), parts_);
      for (Index a = 0; a < parts_; ++a) out.col(a) = own.elements.stiffness[a] * x;
      return out;
    };
    const Matrix curved = times_parts(mean);
    Matrix by_penalty = Matrix::Zero(size(), 1 + parts_ + triangle_size(parts_));
    by_penalty.leftCols(1 + parts_) << own.elements.areas.cwiseProduct(mean), curved;
    for (Index b = 0; b < parts_; ++b) {
      const Matrix twice = times_parts(curved.col(b).cwiseQuotient(own.elements.areas));
      for (Index a = 0; a < parts_; ++a)
        by_penalty.col(1 + parts_ + triangle_size(std::max(a, b)) + std::min(a, b)) += twice.col(a);
    }
    Matrix pulls(std::ssize(theta), size());
    for (Index k = 0; k < pulls.rows(); ++k)
      pulls.row(k) = by_penalty.lazyProduct(
          slope_by_difference([this](ConstSpan at) { return without_roots(at); }, theta, k).of_penalties);
    const std::scoped_lock lock(making_);
    if (!factorize(theta)) return Matrix::Constant(pulls.rows(), pulls.rows(), kNaN);
    return outer_product(own.factors[0].solve(pulls) * own.elements.areas.asDiagonal(),
                         own.factors.back().solve(pulls)) /
           FieldShape(theta).tau();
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
    return fmt::format("a mesh of {} nodes, in cells of {:.3g} at the sites, with {}", size(), unit_length(),
                       FieldShape(theta).describe(unit_length()));
  }

 private:
  /// Cells of side 1 carry about as much variance as the frequencies below this.
  static constexpr double kResolvedFrequency = 2.4;

  /// What only the prior needs, and so no prediction.
  struct Operators {
    Mesh::Elements elements;
    std::vector<PenaltyEntry> of_k = {};  ///< C and the parts of G.
    std::vector<PenaltyEntry> of_q = {};
    std::vector<SparseCholesky> factors = {};  ///< One for each distinct root.
    Vector factored = {};                      ///< Their theta, without the sd.
  };
  struct Roots {
    double log_determinant;  ///< Of K_1 K_2.
  };
  struct Located {
    Mesh::Interpolation inside;  ///< At the nearest point of the mesh.
    double correlation = 1;      ///< With that point.
    int excess = 0;              ///< By how many levels its cell is larger than a site's.
    double unseen = 0;
  };

  Operators& operators() const {
    const std::scoped_lock lock(making_);
    if (operators_) return *operators_;
    Operators& own = operators_.emplace(Operators{mesh_.elements(pads_)});
    for (Index node = 0; node < size(); ++node) {
      own.elements.areas[node] *= square(chart_.scale_at(grid_.point_at(mesh_.node(node))));
      own.of_k.push_back(PenaltyEntry::at(node, node, 0, own.elements.areas[node]));
    }
    for (Index a = 0; a < parts_; ++a) add_lower_triangle(own.elements.stiffness[a], 1 + a, own.of_k);
    log_mass_ = own.elements.areas.array().log().sum();
    return own;
  }

  /// The multiples of the parts of G. The cells of a raster need not be square.
  [[nodiscard]] Vector metric(const FieldShape& shape) const {
    const double aspect = grid_.spacing[0] / grid_.spacing[1];
    return Eigen::Vector3d(shape.h(0, 0) / aspect, shape.h(1, 1) * aspect, shape.h(0, 1)).head(parts_);
  }

  /// The scales, and log det Q less that of K_1 K_2.
  [[nodiscard]] PriorScales without_roots(ConstSpan theta) const {
    const FieldShape shape(theta);
    const Vector h = metric(shape);
    Vector all(1 + parts_ + triangle_size(parts_));
    all.head(1 + parts_) << square(square(shape.kappa)), 2 * shape.spread * square(shape.kappa) * h;
    for (Index a = 0; a < parts_; ++a) all.segment(1 + parts_ + triangle_size(a), a + 1) = h[a] * h.head(a + 1);
    return {shape.tau() * all, static_cast<double>(size()) * std::log(shape.tau())};
  }

  /// The caller holds the lock.
  bool factorize(ConstSpan theta) const {
    Operators& own = operators_.value();
    if (own.factored.size() > 0 && own.factored == as_vector(theta.subspan(1))) return true;
    if (own.factors.empty())
      own.factors.assign(FieldShape::has_spread(theta) ? 2 : 1, SparseCholesky(pattern_of(own.of_k, size())));
    own.factored = {};
    const FieldShape shape(theta);
    for (Index r = 0; SparseCholesky & factor : own.factors) {
      if (!factor.factorize(
              values_on(factor.pattern(), own.of_k, joined(Vector::Constant(1, shape.roots()[r++]), metric(shape)))))
        return false;
    }
    own.factored = as_vector(theta.subspan(1));
    return true;
  }

  [[nodiscard]] std::shared_ptr<const Roots> roots_at(ConstSpan theta) const {
    return roots_.at(theta.subspan(1), [&] {
      const Operators& own = operators();
      const std::scoped_lock lock(making_);
      if (!factorize(theta)) return Roots{kNaN};
      return Roots{own.factors[0].factor().log_determinant() + own.factors.back().factor().log_determinant() -
                   log_mass_};
    });
  }

  /// The traces of C and of the parts of G times K_r^-1, with a column for each root.
  [[nodiscard]] std::shared_ptr<const Matrix> traces_at(ConstSpan theta) const {
    return traces_.at(theta.subspan(1), [&]() -> Matrix {
      const Operators& own = operators();
      const std::scoped_lock lock(making_);
      if (!factorize(theta)) return Matrix::Constant(1 + parts_, 2, kNaN);
      Matrix traces = Matrix::Zero(1 + parts_, std::ssize(own.factors));
      for (Index r = 0; r < traces.cols(); ++r) {
        const SparseCholesky& factor = own.factors[r];
        const Vector inverse = factor.factor().selected_inverse();
        for (const PenaltyEntry& each : own.of_k)
          traces(each.penalty, r) += each.multiplicity() * each.value *
                                     inverse[factor.places()[factor.pattern().place(each.row, each.column)]];
      }
      return traces.replicate(1, 2 / traces.cols());
    });
  }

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
  mutable std::mutex making_;
  mutable std::optional<Operators> operators_;
  mutable double log_mass_ = 0;
  ByTheta<Roots> roots_{4};
  ByTheta<Matrix> traces_{4};
  ByTheta<FieldCorrelation> correlations_{11};
};

Term meshed_term(const TermSource& source, const std::shared_ptr<const MeshedField>& field) {
  Prior prior{.block = field->size(),
              .penalties = std::bind_front(&MeshedField::penalties, field),
              .scales = std::bind_front(&MeshedField::scales, field),
              .own_slope = std::bind_front(&MeshedField::slope, field),
              .pull_products = std::bind_front(&MeshedField::pull_products, field)};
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
  return summed(fine, broad, [field, coarser] { return field->pairs_with(*coarser); });
}

}  // namespace lgm
