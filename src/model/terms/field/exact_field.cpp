#include "model/terms/field/exact_field.hpp"

#include "cluster/memory.hpp"
#include "core/linalg.hpp"
#include "model/terms/field/chart.hpp"
#include "model/terms/field/matern.hpp"
#include "model/terms/field/site_grid.hpp"

namespace lgm {
namespace {

/// Each entry of Q, the inverse of the sites' covariance K, is the scale of a penalty of its own.
class ExactField {
 public:
  explicit ExactField(const TermSource& source)
      : chart_(source), grid_(source.structure), keys_(source.structure.vector("sites")), sites_(2, keys_.size()) {
    for (Index j = 0; j < size(); ++j) sites_.col(j) = grid_.centre_of(keys_[j]);
  }

  [[nodiscard]] Index size() const { return keys_.size(); }

  /// The longest distance between sites, and the median of the distances to the nearest.
  [[nodiscard]] std::pair<double, double> reach() const {
    const FieldShape plain(std::array{0.0, 0.0});
    double longest = 0;
    std::vector<double> nearest(size(), kInfinity);
    for (Index i = 0; i < size(); ++i) {
      for (Index j = 0; j < size(); ++j) {
        const double squared = squared_distance(plain, sites_.col(i), sites_.col(j));
        longest = std::max(longest, squared);
        if (i != j) nearest[i] = std::min(nearest[i], squared);
      }
    }
    std::ranges::sort(nearest);
    return {std::sqrt(longest), std::sqrt(nearest[size() / 2])};
  }

  [[nodiscard]] std::vector<PenaltyEntry> penalties() const {
    std::vector<PenaltyEntry> all;
    all.reserve(triangle_size(size()));
    for (Index i = 0; i < size(); ++i) {
      for (Index j = 0; j <= i; ++j) all.push_back(PenaltyEntry::at(i, j, std::ssize(all), 1));
    }
    return all;
  }

  [[nodiscard]] PriorScales scales(ConstSpan theta) const {
    const auto at = factored(theta);
    return {packed(at->inverse) * std::exp(-2 * theta[0]),
            at->log_determinant - 2 * theta[0] * static_cast<double>(size())};
  }

  /// dQ = -Q dK Q, and the slope of log det Q is -tr(Q dK).
  [[nodiscard]] PriorScales slope(ConstSpan theta, Index entry) const {
    if (entry == 0) return {-2 * scales(theta).of_penalties, -2 * static_cast<double>(size())};
    return *slopes_.at(joined_key(theta, entry), [&] {
      constexpr double kShift = 1e-4;
      const Vector above = as_vector(theta) + kShift * Vector::Unit(std::ssize(theta), entry);
      const Vector below = as_vector(theta) - kShift * Vector::Unit(std::ssize(theta), entry);
      const Matrix change = (correlations(entries(below)) - correlations(entries(above))) / (2 * kShift);
      const auto at = factored(theta);
      return PriorScales{packed(congruence(at->inverse, change)) * std::exp(-2 * theta[0]),
                         at->inverse.cwiseProduct(change).sum()};
    });
  }

  [[nodiscard]] Matrix pull_products(ConstSpan theta, const Vector& mean) const {
    Matrix pulls = Matrix::Zero(size(), std::ssize(theta));
    for (Index k = 0; k < pulls.cols(); ++k) {
      const Vector values = slope(theta, k).of_penalties;
      for (Index i = 0; i < size(); ++i) {
        pulls(i, k) += values.segment(triangle_size(i), i + 1).dot(mean.head(i + 1));
        pulls.col(k).head(i) += mean[i] * values.segment(triangle_size(i), i);
      }
    }
    return std::exp(2 * theta[0]) * inner_product(pulls, product(correlations(theta), pulls));
  }

  [[nodiscard]] Index width_for(const Rows& rows) const {
    for (Index i = 0; i < rows.count(); ++i) {
      if (site_of(rows, i) < 0) return size();
    }
    return 1;
  }

  void fill(const Rows& rows, const BasisState& state, EntriesRef out) const {
    out.values.setZero();
    for (std::int32_t slot = 0; slot < out.weights.cols(); ++slot) out.weights.col(slot).setConstant(slot);
    std::vector<Index> others;
    for (Index i = 0; i < rows.count(); ++i) {
      const Index site = site_of(rows, i);
      if (site < 0) {
        others.push_back(i);
        continue;
      }
      const Index slot = out.values.cols() == 1 ? 0 : site;
      out.weights(i, slot) = static_cast<std::int32_t>(site);
      out.values(i, slot) = 1;
    }
    if (others.empty()) return;
    const auto at = factored(state.theta);
    Matrix features = whitened(state.theta, points_of(Rows(rows.picked(others))));
    out.unseen(others) +=
        std::exp(2 * state.theta[0]) * (1 + kNugget - features.rowwise().squaredNorm().array()).max(kNugget).matrix();
    divide_by_lower(at->lower, Op::plain, features);
    out.values(others, Eigen::indexing::all) = features;
  }

  static JointNormal unseen(const std::shared_ptr<const ExactField>& field, const Rows& rows, const BasisState& state) {
    memory_budget().require(16.0 * static_cast<double>(rows.count() * field->size()),
                            "drawing a field at all these new sites", "Ask for fewer rows at once.");
    const Eigen::Matrix2Xd points = field->points_of(rows);
    const auto features = std::make_shared<const Matrix>(field->whitened(state.theta, points).transpose());
    const auto covariance = [=, shape = FieldShape(state.theta), at = field->factored(state.theta),
                             held = std::make_shared<const Eigen::Matrix2Xd>(points)](Index i, Index j) {
      const double prior =
          at->correlation(field->squared_distance(shape, held->col(i), held->col(j))) + (i == j ? kNugget : 0);
      return shape.variance * (prior - features->col(i).dot(features->col(j)));
    };
    return JointNormal::of_covariance(points.transpose(), covariance);
  }

  [[nodiscard]] WeightLabels labels() const {
    WeightLabels all;
    for (const auto& site : sites_.colwise()) all.levels.push_back(chart_.label_at(site));
    return all;
  }

 private:
  /// Each site has this share of the variance to itself, which keeps K well conditioned where two nearly coincide.
  static constexpr double kNugget = 1e-6;

  /// The sites' correlations, which do not depend on the sd.
  struct Factored {
    FieldCorrelation correlation;
    Matrix lower;
    Matrix inverse;
    double log_determinant;  ///< Of the inverse.
  };

  static std::vector<double> joined_key(ConstSpan theta, Index entry) {
    std::vector<double> key(theta.begin(), theta.end());
    key.push_back(static_cast<double>(entry));
    return key;
  }

  /// The lower triangle, row by row.
  static Vector packed(const Matrix& symmetric) {
    Vector out(triangle_size(symmetric.rows()));
    for (Index i = 0; i < symmetric.rows(); ++i) out.segment(triangle_size(i), i + 1) = symmetric.col(i).head(i + 1);
    return out;
  }

  [[nodiscard]] Index site_of(const Rows& rows, Index row) const {
    const double key = grid_.key_of(chart_.point(rows, row));
    const auto found = std::lower_bound(keys_.begin(), keys_.end(), key);
    return found != keys_.end() && *found == key ? found - keys_.begin() : -1;
  }

  [[nodiscard]] Eigen::Matrix2Xd points_of(const Rows& rows) const {
    Eigen::Matrix2Xd points(2, rows.count());
    for (Index i = 0; i < rows.count(); ++i) points.col(i) = chart_.point(rows, i);
    return points;
  }

  /// On the sphere this is the square of the chord.
  [[nodiscard]] double squared_distance(const FieldShape& shape, const Eigen::Vector2d& a,
                                        const Eigen::Vector2d& b) const {
    return shape.squared_distance(a[0] - b[0], a[1] - b[1]) * chart_.scale_at(a) * chart_.scale_at(b);
  }

  [[nodiscard]] Matrix correlations(ConstSpan theta) const {
    const FieldShape shape(theta);
    const FieldCorrelation correlation(shape);
    Matrix out(size(), size());
    for (Index j = 0; j < size(); ++j) {
      out(j, j) = 1 + kNugget;
      for (Index i = j + 1; i < size(); ++i)
        out(i, j) = correlation(squared_distance(shape, sites_.col(i), sites_.col(j)));
    }
    mirror_lower(out);
    return out;
  }

  [[nodiscard]] std::shared_ptr<const Factored> factored(ConstSpan theta) const {
    return factors_.at(theta.subspan(1), [&] {
      const Matrix lower = cholesky(correlations(theta)).value_or(Matrix::Constant(size(), size(), kNaN));
      return Factored{FieldCorrelation(FieldShape(theta)), lower, invert_from_cholesky(lower),
                      -2 * lower.diagonal().array().log().sum()};
    });
  }

  /// The points' correlations with the sites, times L^-T.
  [[nodiscard]] Matrix whitened(ConstSpan theta, const Eigen::Matrix2Xd& points) const {
    const FieldShape shape(theta);
    const auto at = factored(theta);
    Matrix cross = Matrix::NullaryExpr(points.cols(), size(), [&](Index i, Index j) {
      return at->correlation(squared_distance(shape, points.col(i), sites_.col(j)));
    });
    divide_by_lower(at->lower, Op::transposed, cross);
    return cross;
  }

  Chart chart_;
  SiteGrid grid_;
  Vector keys_;
  Eigen::Matrix2Xd sites_;
  ByTheta<Factored> factors_{9};  ///< A prediction's degrees of freedom move each entry of theta both ways.
  ByTheta<PriorScales> slopes_{4};
};

}  // namespace

Term make_exact_field(const TermSource& source) {
  const auto field = std::make_shared<const ExactField>(source);
  Prior prior{.block = field->size(),
              .penalties = std::bind_front(&ExactField::penalties, field),
              .scales = std::bind_front(&ExactField::scales, field),
              .own_slope = std::bind_front(&ExactField::slope, field),
              .pull_products = std::bind_front(&ExactField::pull_products, field),
              .is_full = true};
  const auto [extent, nearest] = field->reach();
  FieldShape::add_to(prior, source.structure.integer("theta_size"), source.log_unit, extent, nearest / 2,
                     source.call.label, 1);
  return {.label = source.call.label,
          .kind = Term::Kind::smooth,
          .basis = {field->size(), 1, false, std::bind_front(&ExactField::fill, field),
                    std::bind_front(&ExactField::width_for, field)},
          .prior = std::move(prior),
          .labels = std::bind_front(&ExactField::labels, field),
          .unseen = std::bind_front(&ExactField::unseen, field),
          .describe = [size = field->size()](ConstSpan theta) {
            return fmt::format("the exact covariance at {} sites, with {}", size, FieldShape(theta).describe(1));
          }};
}

}  // namespace lgm
