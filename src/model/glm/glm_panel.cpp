#include "core/linalg.hpp"
#include "model/glm/glm_evaluator.hpp"
#include "model/glm/scatter.hpp"

namespace lgm {
namespace {

constexpr Index kPack = GlmEvaluator::kPack;

/// For a row with features x, f has the mean x'm and the variance x'Vx. `Real` is the precision of the products that
/// cost M^2 per row.
template <class Real>
class GlmPanel final : public Panel {
 public:
  explicit GlmPanel(const GlmEvaluator& evaluator)
      : evaluator_(evaluator),
        design_(evaluator.design),
        entries_(design_.is_dense() ? 0 : evaluator.sum_count(), 1),
        with_dense_(evaluator.is_full ? design_.size - design_.dense : 0, evaluator.padded_width()) {
    if (evaluator.variances.size() > 0) return;
    spread_ = (design_.is_dense() ? evaluator.cov_factor : evaluator.covariance)
                  .topLeftCorner(design_.dense, design_.dense)
                  .cast<Real>();
    if (is_upper(spread_)) shape_ = Shape::upper;
  }

  void forward(const Rows& rows, Marginals& out) override {
    read_dense(rows);
    read_sparse(rows);
    out.mean.resize(rows.count());
    multiply_vector(dense_, Op::plain, evaluator_.mean.data(), out.mean.data());
    dense_variance(out.variance);
    if (!design_.is_dense()) add_sparse_moments(out);
    for (const Unseen& each : unseen_) out.variance[each.row] += each.variance;
    out.variance = out.variance.cwiseMax(0);
    out.conditional.setZero(rows.count());
  }

  void backward(const RowSlopes& slopes, Sums sums) override {
    column_sums_.resize(design_.dense);
    multiply_vector(dense_, Op::transposed, slopes.slope.data(), column_sums_.data());
    add_each(evaluator_.gradient.of(sums), entries(column_sums_));
    for (Index i = 0, first = evaluator_.gradient.first; !design_.is_dense() && i < dense_.rows(); ++i) {
      const double slope = slopes.slope[i];
      for (const auto [j, x] : active_in(i)) *entries_[first + j] += x * slope;
    }
    add_curvature(slopes.lambda, evaluator_.curvature, sums);
    if (evaluator_.mean_curvature) add_curvature(slopes.curvature, evaluator_.mean_curvature, sums);
    entries_.flush([&](Index entry, Index /*place*/, double sum) { sums[entry].add(sum); });
    for (const Unseen& each : unseen_) {
      if (evaluator_.unseen_gradient)
        evaluator_.unseen_gradient.of(sums)[each.group].add(slopes.lambda[each.row] * each.variance);
    }
  }

 private:
  struct Entry {
    Index weight;
    double value;
  };
  /// A level or an index that training never saw, whose weight is at its prior.
  struct Unseen {
    Index row;
    Index group;
    double variance;
  };

  [[nodiscard]] std::span<const Entry> active_in(Index row) const {
    return {active_.data() + row_starts_[row], active_.data() + row_ends_[row]};
  }

  [[nodiscard]] const MatrixOf<Real>& rounded_dense() const {
    if constexpr (std::is_same_v<Real, double>) {
      return dense_;
    } else {
      return rounded_;
    }
  }

  void read_dense(const Rows& rows) {
    dense_.resize(rows.count(), design_.dense);
    Index next = 0;
    if (design_.intercept) dense_.col(next++).setOnes();
    for (const Index c : design_.numeric) std::copy_n(rows.column(c), rows.count(), dense_.col(next++).data());
    if constexpr (std::is_same_v<Real, float>) rounded_ = dense_.cast<float>();
    if (design_.is_dense() || !evaluator_.is_full) return;
    if (by_rows_.cols() != rows.count()) by_rows_.setZero(evaluator_.padded_width(), rows.count());
    by_rows_.topRows(design_.dense) = dense_.transpose();
  }

  void read_sparse(const Rows& rows) {
    unseen_.clear();
    row_starts_.assign(rows.count() + 1, 0);
    row_ends_.assign(rows.count(), 0);
    const SparseRows& sparse = rows.sparse();
    if (design_.categories.empty() && sparse.values.empty()) return;
    const auto add_unseen = [&](Index row, Index group, double x) {
      unseen_.push_back({row, group, x * x * evaluator_.group_variances[group]});
    };
    const Index count = rows.count();
    const Index each = std::ranges::count_if(design_.categories, [](const auto& one) { return one.size() > 0; });
    for (Index i = 0; i <= count; ++i) row_starts_[i] = i * each + rows.sparse_start(i) - rows.sparse_start(0);
    std::copy_n(&row_starts_[1], count, row_ends_.begin());
    active_.resize(row_starts_[count]);
    // A level without a weight still gets an entry, of value 0, since rows of equal length make later branches
    // predictable.
    Index slot = 0;
    for (Index k = 0; k < std::ssize(design_.categories); ++k) {
      const Design::Category category = design_.categories[k];
      const double* levels = rows.column(category.column);
      for (Index i = 0; i < count; ++i) {
        const auto level = static_cast<Index>(levels[i]);
        if (level == category.levels) add_unseen(i, evaluator_.prior.category_groups()[k], 1);
        const Index place = level == category.levels ? -1 : level - category.first_level;
        if (category.size() == 0) continue;
        active_[row_starts_[i] + slot] = {category.first + std::max<Index>(place, 0),
                                          static_cast<double>(std::min<Index>(place + 1, 1))};
      }
      slot += category.size() > 0 ? 1 : 0;
    }
    for (Index i = 0; !sparse.values.empty() && i < count; ++i) {
      Index next = row_starts_[i] + each;
      for (Index k = rows.sparse_start(i); k < rows.sparse_start(i + 1); ++k) {
        if (sparse.indices[k] == Columns::kUnseen) {
          add_unseen(i, 0, sparse.values[k]);
        } else {
          active_[next++] = {design_.first_sparse + sparse.indices[k], sparse.values[k]};
        }
      }
      row_ends_[i] = next;
    }
  }

  void dense_variance(Vector& out) {
    const MatrixOf<Real>& dense = rounded_dense();
    product_.resizeLike(dense);
    if (evaluator_.variances.size() > 0) {
      product_ = dense * evaluator_.variances.head(design_.dense).template cast<Real>().asDiagonal();
    } else {
      multiply_panel<Real>(dense, spread_, shape_, product_);
    }
    // With dense weights and a full V = RR', use |x'R|^2, which unlike x'Vx stays accurate under collinearity.
    row_dots(product_, design_.is_dense() && evaluator_.variances.size() == 0 ? product_ : dense, variances_);
    out = variances_.template cast<double>();
  }

  void add_sparse_moments(Marginals& out) const {
    const Index width = evaluator_.padded_width();
    const bool is_diagonal = evaluator_.variances.size() > 0;
    simd::dispatch([&, width, is_diagonal] {
      for (Index i = 0; i < dense_.rows(); ++i) {
        const auto active = active_in(i);
        double mean = 0;
        double variance = 0;
        for (const Entry& entry : active) {
          const auto [j, x] = entry;
          mean += x * evaluator_.mean.data()[j];
          const double* with_j =
              is_diagonal ? evaluator_.variances.data() : evaluator_.covariance.data() + j * design_.size;
          double cross = 0;
          for (const Entry* other = active.data(); !is_diagonal && other < &entry; ++other)
            cross += with_j[other->weight] * other->value;
          variance += x * (x * with_j[j] + 2 * cross);
        }
        for (Index first = 0; !is_diagonal && first < width; first += kPack) {
          std::array<double, kPack> mixed{};
          for (const Entry& entry : active)
            add_pack(entry.value, evaluator_.with_dense.data() + entry.weight * width + first, mixed.data());
          const auto term = [&, row = by_rows_.data() + i * width + first](Index d) {
            return mixed[d] * row[d] + mixed[d + 4] * row[d + 4];
          };
          variance += 2 * ((term(0) + term(2)) + (term(1) + term(3)));
        }
        out.mean.data()[i] += mean;
        out.variance.data()[i] += variance;
      }
    });
  }

  static void add_pack(double scale, const double* from, double* to) {
#pragma omp simd simdlen(kPack)
    for (Index d = 0; d < kPack; ++d) to[d] += scale * from[d];
  }

  void add_curvature(const Vector& weights, Part part, Sums sums) {
    if (!evaluator_.is_full) return add_diagonal_curvature(weights, part, sums);
    weighted_square_.add(part.of(sums), design_.size, rounded_dense(), weights);
    if (design_.is_dense()) return;
    const auto place = [part, order = design_.size](Index row, Index column) {
      return part.first + triangle_index(order, row, column);
    };
    simd::dispatch([&, width = evaluator_.padded_width()] {
      for (Index i = 0; i < dense_.rows(); ++i) {
        const auto active = active_in(i);
        for (const Entry& entry : active) {
          const double weighted = weights.data()[i] * entry.value;
          double* with_dense = width > 0 ? with_dense_[entry.weight - design_.dense] : nullptr;
          for (Index first = 0; first < width; first += kPack)
            add_pack(weighted, by_rows_.data() + i * width + first, with_dense + first);
          for (const Entry* other = active.data(); other <= &entry; ++other)
            *entries_[place(entry.weight, other->weight)] += weighted * other->value;
        }
      }
    });
    with_dense_.flush([&](Index sparse, Index d, double sum) {
      if (d < design_.dense) sums[place(design_.dense + sparse, d)].add(sum);
    });
  }

  void add_diagonal_curvature(const Vector& weights, Part part, Sums sums) {
    const Matrix squares = dense_.cwiseAbs2();
    multiply_vector(squares, Op::transposed, weights.data(), column_sums_.data());
    add_each(part.of(sums), entries(column_sums_));
    for (Index i = 0; i < dense_.rows(); ++i) {
      for (const auto& [j, x] : active_in(i)) *entries_[part.first + j] += x * x * weights[i];
    }
  }

  const GlmEvaluator& evaluator_;
  const Design& design_;
  MatrixOf<Real> spread_;  ///< The factor R of V = RR' if all weights are dense, and otherwise V's dense corner.
  Shape shape_ = Shape::full;
  Matrix dense_;
  MatrixOf<float> rounded_;
  Matrix by_rows_;             ///< The transpose of `dense_`, padded.
  std::vector<Entry> active_;  ///< The categorical and sparse weights of each row, ascending.
  std::vector<Index> row_starts_;
  std::vector<Index> row_ends_;
  std::vector<Unseen> unseen_;
  MatrixOf<Real> product_;
  VectorOf<Real> variances_;
  Vector column_sums_;
  WeightedSquare<Real> weighted_square_;
  Scatter entries_;     ///< The sparse weights' sums for this block, indexed like the evaluator's sums.
  Scatter with_dense_;  ///< The curvature between each sparse weight and the dense ones.
};

}  // namespace

std::unique_ptr<Panel> GlmEvaluator::make_panel() const {
  if (single_error > 0) return std::make_unique<GlmPanel<float>>(*this);
  return std::make_unique<GlmPanel<double>>(*this);
}

}  // namespace lgm
