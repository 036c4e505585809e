#include "model/glm/glm_pass.hpp"

#include <utility>

#include "core/linalg.hpp"
#include "model/panel_sums.hpp"

namespace lgm {
namespace {

/// A block's plain sums for scattered entries of the buffer. Flushing costs only as much as was touched.
class Scatter {
 public:
  explicit Scatter(Index size) : values_(size) {}

  void add(Index entry, double term) {
    if (values_[entry] == 0) touched_.push_back(entry);
    values_[entry] += term;
  }

  void flush(Sums sums) {
    for (const Index entry : touched_) sums[entry].add(std::exchange(values_[entry], 0));
    touched_.clear();
  }

 private:
  std::vector<double> values_;
  std::vector<Index> touched_;
};

struct GlmPass final : LatentPass {
  GlmPass(const Design& of, const Prior& under, bool full_curvature, const Query& query, const Point& at)
      : design(of), prior(under), point(at), is_full(full_curvature), wants_theta(query.wants.theta_gradient) {
    sds = prior.sds(point.theta);
    mean = prior.mean() + prior.unwhitened(sds, point.mean);
    group_variances = (2 * point.theta).array().exp();
    if (is_full && point.family != Family::point) {
      root = prior.unwhitened(sds, point.in_family(Family::full).root);
      if (!design.is_dense()) covariance = outer_square(root);
    } else {
      variances = point.variances().cwiseProduct(sds.cwiseAbs2());
    }
    const Index curvature_size = is_full ? triangle_size(design.size) : design.size;
    gradient = layout.add(query.wants.q_gradient, design.size);
    curvature = layout.add(query.wants.q_gradient, curvature_size);
    mean_curvature = layout.add(query.wants.mean_curvature, curvature_size);
    unseen_gradient = layout.add(wants_theta, prior.group_count());
  }

  [[nodiscard]] Index sum_count() const override { return layout.size(); }
  [[nodiscard]] std::unique_ptr<Panel> make_panel() const override;

  void finish(ConstSpan totals, Evaluation& out) const override {
    const auto whiten = [&](ConstSpan packed) -> Matrix {
      if (!is_full) return as_vector(packed).cwiseProduct(sds.cwiseAbs2());
      return prior.whitened(sds, prior.whitened(sds, unpack_triangle(packed, design.size)).transpose());
    };
    out.gradient = prior.whitened(sds, as_vector(gradient.of(totals)));
    out.curvature = whiten(curvature.of(totals));
    if (mean_curvature) out.mean_curvature = whiten(mean_curvature.of(totals));
    if (!wants_theta) return;
    // d loss / d log sd_j = m_j (sum g a)_j + (VG)_jj
    Vector by_weight = point.mean.cwiseProduct(out.gradient);
    if (is_full) {
      by_weight += point.covariance().cwiseProduct(out.curvature).rowwise().sum();
    } else {
      by_weight += point.variances().cwiseProduct(out.curvature);
    }
    out.theta_gradient = as_vector(unseen_gradient.of(totals));
    for (Index j = 0; j < design.size; ++j) {
      if (prior.groups()[j] >= 0) out.theta_gradient[prior.groups()[j]] += by_weight[j];
    }
  }

  const Design& design;
  const Prior& prior;
  Point point;
  bool is_full;
  bool wants_theta;
  Vector sds;
  // q over the standardised weights. Its spread is `variances`, or else `root` and, with sparse weights, `covariance`.
  Vector mean;
  Vector variances;
  Matrix root;
  Matrix covariance;
  Vector group_variances;  ///< Of the prior.
  Layout layout;
  Part gradient;
  Part curvature;
  Part mean_curvature;
  Part unseen_gradient;
};

class GlmPanel final : public Panel {
 public:
  explicit GlmPanel(const GlmPass& pass)
      : pass_(pass), design_(pass.design), scatter_(design_.is_dense() ? 0 : pass.sum_count()) {}

  void forward(const Rows& rows, Marginals& out) override {
    read(rows);
    out.mean.resize(rows.count());
    multiply_vector(dense_, Op::plain, pass_.mean.data(), out.mean.data());
    dense_variance(out.variance);
    for (Index i = 0; i < rows.count(); ++i) {
      const auto active = active_in(i);
      for (std::size_t k = 0; k < active.size(); ++k) {
        out.mean[i] += active[k].value * pass_.mean[active[k].weight];
        out.variance[i] += sparse_variance(i, active[k], active.first(k));
      }
    }
    for (const Unseen& each : unseen_) out.variance[each.row] += each.variance;
    out.variance = out.variance.cwiseMax(0);
    out.conditional.setZero(rows.count());
  }

  void backward(const RowSlopes& slopes, Sums sums) override {
    column_sums_.resize(design_.dense);
    multiply_vector(dense_, Op::transposed, slopes.slope.data(), column_sums_.data());
    add_each(pass_.gradient.of(sums), entries(column_sums_));
    for (Index i = 0; i < dense_.rows(); ++i) {
      for (const auto& [j, x] : active_in(i)) scatter_.add(pass_.gradient.first + j, x * slopes.slope[i]);
    }
    add_curvature(slopes.lambda, pass_.curvature, sums);
    if (pass_.mean_curvature) add_curvature(slopes.curvature, pass_.mean_curvature, sums);
    scatter_.flush(sums);
    for (const Unseen& each : unseen_) {
      if (pass_.unseen_gradient)
        pass_.unseen_gradient.of(sums)[each.group].add(slopes.lambda[each.row] * each.variance);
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
    return std::span(active_).subspan(row_starts_[row], row_starts_[row + 1] - row_starts_[row]);
  }

  void read(const Rows& rows) {
    dense_.resize(rows.count(), design_.dense);
    Index next = 0;
    if (design_.intercept) dense_.col(next++).setOnes();
    for (const Index c : design_.numeric) std::copy_n(rows.column(c), rows.count(), dense_.col(next++).data());
    active_.clear();
    unseen_.clear();
    row_starts_.assign(rows.count() + 1, 0);
    const SparseRows& sparse = rows.sparse();
    if (design_.categories.empty() && sparse.values.empty()) return;
    const auto add_unseen = [&](Index row, Index group, double x) {
      unseen_.push_back({row, group, x * x * pass_.group_variances[group]});
    };
    for (Index i = 0; i < rows.count(); ++i) {
      for (Index k = 0; k < std::ssize(design_.categories); ++k) {
        const Design::Category& category = design_.categories[k];
        const auto level = static_cast<Index>(rows.column(category.column)[i]);
        if (level == category.levels) {
          add_unseen(i, pass_.prior.category_groups()[k], 1);
        } else if (level >= category.first_level) {
          active_.push_back({category.first + level - category.first_level, 1});
        }
      }
      for (Index k = rows.sparse_start(i); k < rows.sparse_start(i + 1); ++k) {
        if (sparse.indices[k] == Columns::kUnseen) {
          add_unseen(i, 0, sparse.values[k]);
        } else {
          active_.push_back({design_.first_sparse + sparse.indices[k], sparse.values[k]});
        }
      }
      row_starts_[i + 1] = std::ssize(active_);
    }
  }

  void dense_variance(Vector& out) {
    const Index width = design_.dense;
    product_.resize(dense_.rows(), width);
    if (pass_.variances.size() > 0) {
      product_ = dense_ * pass_.variances.head(width).asDiagonal();
    } else if (design_.is_dense()) {
      multiply(dense_, Op::plain, pass_.root, Op::plain, product_);
      return row_dots(product_, product_, out);  // A sum of squares keeps its digits under collinearity.
    } else {
      multiply(dense_, Op::plain, pass_.covariance.topLeftCorner(width, width), Op::plain, product_);
    }
    row_dots(product_, dense_, out);
  }

  /// What `entry` adds to the variance of a row that has the dense weights and `earlier`.
  [[nodiscard]] double sparse_variance(Index row, Entry entry, std::span<const Entry> earlier) const {
    const auto [j, x] = entry;
    if (pass_.variances.size() > 0) return x * x * pass_.variances[j];
    const double* with_j = pass_.covariance.col(j).data();
    double cross = 0;
    for (Index d = 0; d < design_.dense; ++d) cross += with_j[d] * dense_(row, d);
    for (const Entry& other : earlier) cross += with_j[other.weight] * other.value;
    return x * (x * with_j[j] + 2 * cross);
  }

  void add_curvature(const Vector& weights, Part part, Sums sums) {
    if (!pass_.is_full) return add_diagonal_curvature(weights, part, sums);
    add_triangle(part.of(sums), design_.size, weighted_square_(dense_, weights));
    const auto entry = [&](Index row, Index column) { return part.first + triangle_index(design_.size, row, column); };
    for (Index i = 0; i < dense_.rows(); ++i) {
      const auto active = active_in(i);
      for (std::size_t k = 0; k < active.size(); ++k) {
        const Index j = active[k].weight;
        const double weighted = weights[i] * active[k].value;
        for (Index d = 0; d < design_.dense; ++d) scatter_.add(entry(j, d), weighted * dense_(i, d));
        for (const Entry& other : active.first(k + 1)) scatter_.add(entry(j, other.weight), weighted * other.value);
      }
    }
  }

  void add_diagonal_curvature(const Vector& weights, Part part, Sums sums) {
    product_ = dense_.cwiseAbs2();
    multiply_vector(product_, Op::transposed, weights.data(), column_sums_.data());
    add_each(part.of(sums), entries(column_sums_));
    for (Index i = 0; i < dense_.rows(); ++i) {
      for (const auto& [j, x] : active_in(i)) scatter_.add(part.first + j, x * x * weights[i]);
    }
  }

  const GlmPass& pass_;
  const Design& design_;
  Matrix dense_;
  std::vector<Entry> active_;  ///< The categorical and sparse weights of each row, ascending.
  std::vector<Index> row_starts_;
  std::vector<Unseen> unseen_;
  Matrix product_;
  Vector column_sums_;
  WeightedSquare weighted_square_;
  Scatter scatter_;
};

std::unique_ptr<Panel> GlmPass::make_panel() const { return std::make_unique<GlmPanel>(*this); }

}  // namespace

std::unique_ptr<LatentPass> begin_glm_pass(const Design& design, const Prior& prior, bool full_curvature,
                                           const Query& query, const Point& point) {
  return std::make_unique<GlmPass>(design, prior, full_curvature, query, point);
}

}  // namespace lgm
