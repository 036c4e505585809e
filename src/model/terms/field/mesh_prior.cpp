#include "model/terms/field/mesh_prior.hpp"

#include "cluster/cluster.hpp"
#include "core/linalg.hpp"
#include "model/terms/field/matern.hpp"
#include "posterior/sparse_cholesky.hpp"

namespace lgm {
namespace {

void add_lower_triangle(const Mesh::Sparse& matrix, Part rows, Index penalty, std::vector<PenaltyEntry>& all) {
  for (Index row = rows.first; row < rows.end(); ++row) {
    for (Mesh::Sparse::InnerIterator entry(matrix, row); entry && entry.index() <= row; ++entry) {
      if (entry.value() != 0) all.push_back(PenaltyEntry::at(row, entry.index(), penalty, entry.value()));
    }
  }
}

/// What does not depend on theta.
struct MeshMatrices : MeshOperators {
  explicit MeshMatrices(MeshOperators given) : MeshOperators(std::move(given)) {
    add_parts_of_k({0, size()}, of_k);
    pattern = pattern_of(of_k, size());
    for (const PenaltyEntry& each : of_k) places.push_back(pattern.place(each.row, each.column));
    log_mass = elements.areas.array().log().sum();
  }

  [[nodiscard]] Index size() const { return elements.areas.size(); }

  void add_parts_of_k(Part rows, std::vector<PenaltyEntry>& all) const {
    for (Index node = rows.first; node < rows.end(); ++node)
      all.push_back(PenaltyEntry::at(node, node, 0, elements.areas[node]));
    for (Index a = 0; a < parts; ++a) add_lower_triangle(elements.stiffness[a], rows, 1 + a, all);
  }

  /// Adds one row of G_a C^-1 G_b and, if those differ, of its transpose. The two have a sum each, so that what cancels
  /// is exactly 0.
  void add_row_of_product(Index row, std::array<Index, 2> pair, Index penalty, std::vector<PenaltyEntry>& all) const {
    thread_local std::vector<std::pair<Index, std::array<double, 2>>> sums;
    sums.clear();
    for (int side = 0; side < (pair[0] == pair[1] ? 1 : 2); ++side) {
      for (Mesh::Sparse::InnerIterator near(elements.stiffness[pair[1 - side]], row); near; ++near) {
        const double scaled = near.value() / elements.areas[near.index()];
        for (Mesh::Sparse::InnerIterator far(elements.stiffness[pair[side]], near.index()); far && far.index() <= row;
             ++far) {
          auto found = std::ranges::find_if(sums, [&](const auto& each) { return each.first == far.index(); });
          if (found == sums.end()) found = sums.insert(found, {far.index(), {}});
          found->second[side] += scaled * far.value();
        }
      }
    }
    for (const auto& [column, of_sides] : sums) {
      if (const double value = of_sides[0] + of_sides[1]; value != 0)
        all.push_back(PenaltyEntry::at(row, column, penalty, value));
    }
  }

  /// C, the parts of G, and the products of each two parts.
  [[nodiscard]] std::vector<PenaltyEntry> penalties_in(Part rows) const {
    std::vector<PenaltyEntry> all;
    add_parts_of_k(rows, all);
    for (Index a = 0, penalty = 1 + parts; a < parts; ++a) {
      for (Index b = 0; b <= a; ++b, ++penalty) {
        for (Index row = rows.first; row < rows.end(); ++row) add_row_of_product(row, {a, b}, penalty, all);
      }
    }
    return all;
  }

  /// The multiples of the parts of G.
  [[nodiscard]] Vector metric(const FieldShape& shape) const {
    return Eigen::Vector3d(shape.h(0, 0) / aspect, shape.h(1, 1) * aspect, shape.h(0, 1)).head(parts);
  }

  /// The scales, and log det Q less that of K_1 C^-1 K_2.
  [[nodiscard]] PriorScales without_roots(ConstSpan theta) const {
    const FieldShape shape(theta);
    const Vector h = metric(shape);
    Vector all(count_mesh_penalties(parts));
    all.head(1 + parts) << square(square(shape.kappa)), 2 * shape.spread * square(shape.kappa) * h;
    for (Index a = 0; a < parts; ++a) all.segment(1 + parts + triangle_size(a), a + 1) = h[a] * h.head(a + 1);
    return {shape.tau() * all, static_cast<double>(size()) * std::log(shape.tau())};
  }

  [[nodiscard]] PriorScales slope_without_roots(ConstSpan theta, Index entry) const {
    return slope_by_difference([this](ConstSpan at) { return without_roots(at); }, theta, entry);
  }

  /// dQ/dtheta_k times the mean, as a row for each k.
  [[nodiscard]] Matrix pulls(ConstSpan theta, const Vector& mean) const {
    const auto times_parts = [&](const Vector& x) {
      Matrix out(size(), parts);
      for (Index a = 0; a < parts; ++a) out.col(a) = elements.stiffness[a] * x;
      return out;
    };
    const Matrix curved = times_parts(mean);
    Matrix by_penalty = Matrix::Zero(size(), count_mesh_penalties(parts));
    by_penalty.leftCols(1 + parts) << elements.areas.cwiseProduct(mean), curved;
    for (Index b = 0; b < parts; ++b) {
      const Matrix twice = times_parts(curved.col(b).cwiseQuotient(elements.areas));
      for (Index a = 0; a < parts; ++a)
        by_penalty.col(1 + parts + triangle_size(std::max(a, b)) + std::min(a, b)) += twice.col(a);
    }
    Matrix slopes(std::ssize(theta), by_penalty.cols());
    for (Index k = 0; k < slopes.rows(); ++k) slopes.row(k) = slope_without_roots(theta, k).of_penalties;
    return outer_product(slopes, by_penalty);
  }

  std::vector<PenaltyEntry> of_k;  ///< C and the parts of G.
  SparsePattern pattern;           ///< Theirs.
  std::vector<Index> places;
  double log_mass;
};

using MatricesSource = std::function<const MeshMatrices&()>;

/// What needs the factors of K_1 and K_2. With a cluster, its ranks share those, and every member is collective.
class MeshRoots {
 public:
  MeshRoots(MatricesSource matrices, Cluster* cluster) : matrices_(std::move(matrices)), cluster_(cluster) {}

  [[nodiscard]] PriorScales scales(ConstSpan theta) const {
    PriorScales out = matrices_().without_roots(theta);
    out.log_determinant += *determinants_.at(theta.subspan(1), [&] {
      const std::scoped_lock lock(factorizing_);
      if (!factorize(theta)) return kNaN;
      return factors_[0].factor().log_determinant() + factors_.back().factor().log_determinant() - matrices_().log_mass;
    });
    return out;
  }

  /// The slope of log det K_r is tr(K_r^-1 dK_r).
  [[nodiscard]] PriorScales slope(ConstSpan theta, Index entry) const {
    const MeshMatrices& own = matrices_();
    PriorScales out = own.slope_without_roots(theta, entry);
    if (entry == 0) return out;
    const FieldShape shape(theta);
    const auto traces = traces_.at(theta.subspan(1), [&] { return traces_at(theta); });
    const Eigen::Array2d of_mass = shape.roots() * traces->row(0).transpose().array();
    if (entry == 1) out.log_determinant += 2 * of_mass.sum();
    const bool is_spread = entry == 2 && FieldShape::has_spread(theta);
    if (is_spread)
      out.log_determinant += (of_mass[1] - of_mass[0]) * shape.spread / std::sqrt(square(shape.spread) - 1);
    if (entry == 1 || is_spread) return out;
    const auto of_metric = [&](ConstSpan at) { return PriorScales{own.metric(FieldShape(at))}; };
    out.log_determinant +=
        slope_by_difference(of_metric, theta, entry).of_penalties.dot(traces->bottomRows(own.parts).rowwise().sum());
    return out;
  }

  /// Q^-1 = K_2^-1 C K_1^-1 / tau.
  [[nodiscard]] Matrix pull_products(ConstSpan theta, const Vector& mean) const {
    const Matrix pulls = matrices_().pulls(theta, mean);
    const std::scoped_lock lock(factorizing_);
    if (!factorize(theta)) return Matrix::Constant(pulls.rows(), pulls.rows(), kNaN);
    const Matrix first = factors_[0].solve(pulls);
    return outer_product(first * matrices_().elements.areas.asDiagonal(),
                         factors_.size() > 1 ? factors_[1].solve(pulls) : first) /
           FieldShape(theta).tau();
  }

 private:
  /// The caller holds the lock.
  bool factorize(ConstSpan theta) const {
    if (factored_.size() > 0 && factored_ == as_vector(theta.subspan(1))) return true;
    const MeshMatrices& own = matrices_();
    // A stop must not leave some ranks with a factor that the others have given up.
    if (cluster_ != nullptr) cluster_->together([] {});
    factored_ = {};
    if (factors_.empty()) factors_.emplace_back(own.pattern, KroneckerBlocks(), cluster_, own.points);
    if (FieldShape::has_spread(theta) && factors_.size() == 1) factors_.push_back(factors_[0]);
    const FieldShape shape(theta);
    for (Index r = 0; SparseCholesky & factor : factors_) {
      const Vector scales = joined(Vector::Constant(1, shape.roots()[r++]), own.metric(shape));
      Vector values = Vector::Zero(own.pattern.size());
      for (Index k = 0; const PenaltyEntry& each : own.of_k)
        values[own.places[k++]] += scales[each.penalty] * each.value;
      if (!factor.factorize(values)) return false;
    }
    factored_ = as_vector(theta.subspan(1));
    return true;
  }

  /// The traces of C and of the parts of G times K_r^-1, with a column for each root.
  [[nodiscard]] Matrix traces_at(ConstSpan theta) const {
    const MeshMatrices& own = matrices_();
    const std::scoped_lock lock(factorizing_);
    if (!factorize(theta)) return Matrix::Constant(1 + own.parts, 2, kNaN);
    Matrix traces = Matrix::Zero(1 + own.parts, std::ssize(factors_));
    for (Index r = 0; r < traces.cols(); ++r) {
      const Vector inverse = factors_[r].selected_inverse().values;
      for (Index k = 0; const PenaltyEntry& each : own.of_k)
        traces(each.penalty, r) += each.multiplicity() * each.value * inverse[own.places[k++]];
    }
    return traces.replicate(1, 2 / traces.cols());
  }

  MatricesSource matrices_;
  Cluster* cluster_;
  mutable std::mutex factorizing_;
  mutable std::vector<SparseCholesky> factors_;  ///< One for each distinct root.
  mutable Vector factored_;                      ///< Their theta, without the sd.
  ByTheta<double> determinants_{4};              ///< The log of that of K_1 C^-1 K_2.
  ByTheta<Matrix> traces_{4};
};

void use_roots(Prior& prior, const MatricesSource& matrices, Cluster* cluster) {
  const auto roots = std::make_shared<const MeshRoots>(matrices, cluster);
  prior.scales = std::bind_front(&MeshRoots::scales, roots);
  prior.own_slope = std::bind_front(&MeshRoots::slope, roots);
  prior.pull_products = std::bind_front(&MeshRoots::pull_products, roots);
}

}  // namespace

Prior mesh_prior(Index nodes, std::function<MeshOperators()> make_operators) {
  const MatricesSource matrices = [make = std::move(make_operators),
                                   made = std::make_shared<ByTheta<MeshMatrices>>(1)]() -> const MeshMatrices& {
    return *made->at({}, [&] { return MeshMatrices(make()); });
  };
  Prior prior{.block = nodes,
              .penalties =
                  [matrices, nodes] {
                    return matrices().penalties_in({0, nodes});
                  },
              .penalties_in = [matrices](Part rows) { return matrices().penalties_in(rows); }};
  use_roots(prior, matrices, nullptr);
  prior.share = [matrices](Prior& own, Cluster& cluster) { use_roots(own, matrices, &cluster); };
  return prior;
}

}  // namespace lgm
