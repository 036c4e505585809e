// A pass works on the weights themselves, so a row costs the square of its non-zeros. The root then whitens the sums.
#include "model/additive/dense_evaluator.hpp"

#include "core/linalg.hpp"
#include "model/panel_sums.hpp"

namespace lgm {
namespace {

class DensePanel final : public Panel {
 public:
  explicit DensePanel(const DenseEvaluator& evaluator) : evaluator_(evaluator), sums_(evaluator.layout.size(), 1) {}

  void forward(const Rows& rows, Marginals& out) override {
    rows_ = rows;
    found_ = evaluator_.predictor.entries(rows, entries(evaluator_.point.theta), evaluator_.part.groups,
                                          evaluator_.part.only);
    const MatrixOf<std::int32_t>& weights = found_.weights;
    spread_.setZero(rows.count(), weights.cols());
    out = {Vector::Zero(rows.count()), found_.unseen, found_.conditional};
    for (Index a = 0; a < weights.cols(); ++a) {
      for (Index b = 0; b < weights.cols(); ++b) {
        for (Index i = 0; i < rows.count(); ++i)
          spread_(i, a) += evaluator_.covariance(weights(i, a), weights(i, b)) * found_.values(i, b);
      }
      for (Index i = 0; i < rows.count(); ++i) out.mean[i] += found_.values(i, a) * evaluator_.mean[weights(i, a)];
    }
    out.variance += spread_.cwiseProduct(found_.values).rowwise().sum().cwiseMax(0);
  }

  void backward(const RowSlopes& slopes, Sums sums) override {
    for (Index a = 0; a < found_.values.cols(); ++a) {
      for (Index i = 0; i < found_.values.rows(); ++i)
        *sums_[evaluator_.gradient.first + found_.weights(i, a)] += slopes.slope[i] * found_.values(i, a);
    }
    add_squares(slopes.lambda, evaluator_.curvature);
    if (evaluator_.mean_curvature) add_squares(slopes.curvature, evaluator_.mean_curvature);
    if (evaluator_.through_entries) require_weights_for(found_);
    for (const PlacedTerm& term : evaluator_.predictor.terms()) {
      if (evaluator_.through_entries && term->is_gp()) add_through_entries(term, slopes);
    }
    sums_.flush([&](Index k, Index /*place*/, double value) { sums[k].add(value); });
  }

 private:
  void add_squares(const Vector& factors, Part part) {
    const Index size = evaluator_.predictor.size();
    for (Index a = 0; a < found_.values.cols(); ++a) {
      for (Index b = 0; b <= a; ++b) {
        for (Index i = 0; i < factors.size(); ++i) {
          const auto [column, row] = std::minmax(found_.weights(i, a), found_.weights(i, b));
          *sums_[part.first + triangle_index(size, row, column)] +=
              factors[i] * found_.values(i, a) * found_.values(i, b);
        }
      }
    }
  }

  /// d loss = da'(g m + lambda V a) + (d loss / ds) ds, where da and ds are central differences.
  void add_through_entries(const PlacedTerm& term, const RowSlopes& slopes) {
    constexpr double kShift = 1e-4;
    const Matrix pull = slopes.slope * evaluator_.mean.segment(term.weights.first, term.weights.size).transpose() +
                        slopes.lambda.asDiagonal() * spread_.middleCols(term.slots.first, term.slots.size);
    const auto linear_loss = [&](Index k, double shift) {
      Vector theta = evaluator_.point.theta.segment(term.theta.first, term.theta.size);
      theta[k] += shift;
      RowEntries moved(pull.rows(), pull.cols());
      term->fill(rows_.value(), entries(theta), moved.of({0, pull.cols()}));
      return moved.values.cwiseProduct(pull).sum() + moved.conditional.dot(slopes.d_conditional);
    };
    for (Index k = 0; k < term.theta.size; ++k)
      *sums_[evaluator_.through_entries.first + term.theta.first + k] +=
          (linear_loss(k, kShift) - linear_loss(k, -kShift)) / (2 * kShift);
  }

  const DenseEvaluator& evaluator_;
  std::optional<Rows> rows_;
  RowEntries found_{0, 0};
  Matrix spread_;  ///< It is Va on each row's own slots.
  Scatter sums_;
};

}  // namespace

DenseEvaluator::DenseEvaluator(const AdditivePredictor& of, DensePrior under, const Query& query, const Point& at,
                               PredictorPart wanted)
    : predictor(of), prior(std::move(under)), point(at), part(std::move(wanted)) {
  const Index size = predictor.size();
  mean = predictor.with_prior_mean(prior.unwhitening * point.mean);
  covariance = point.form == CovarianceForm::point
                   ? Matrix::Zero(size, size)
                   : outer_square(prior.unwhitened(point.in_form(CovarianceForm::full).cov_factor, Op::plain));
  // A matrix product is about four times as fast as picking out entries.
  sums_pairs = predictor.repeats_terms() && !part.only && size / predictor.functions() <= 2 * predictor.width();
  if (sums_pairs && point.form != CovarianceForm::point)
    by_pairs = arranged_by_pairs(covariance, predictor.functions());
  const Index packed = sums_pairs ? triangle_size(size / predictor.functions()) * triangle_size(predictor.functions())
                                  : triangle_size(size);
  gradient = layout.add(query.wants_q_gradient(), size);
  curvature = layout.add(query.wants_q_gradient(), packed);
  mean_curvature = layout.add(query.with_mean_curvature, packed);
  through_entries = layout.add(query.wants_theta_gradient(), point.theta.size());
}

std::unique_ptr<Panel> DenseEvaluator::make_panel() const {
  if (predictor.repeats_terms() || predictor.functions() > 1) return make_several_panel(*this);
  return std::make_unique<DensePanel>(*this);
}

void DenseEvaluator::finish(ConstSpan totals, Evaluation& out) const {
  const auto whiten = [&](Part packed) {
    const Matrix sum = sums_pairs ? arranged_by_weights(packed.of(totals), predictor.size(), predictor.functions())
                                  : unpack_triangle(packed.of(totals), predictor.size());
    return Curvature::from_dense(prior.unwhitened(prior.unwhitened(sum, Op::transposed).transpose(), Op::transposed));
  };
  out.gradient = prior.unwhitening.transpose() * as_vector(gradient.of(totals));
  out.curvature = whiten(curvature);
  if (mean_curvature) out.mean_curvature = whiten(mean_curvature);
  if (!through_entries) return;
  out.theta_gradient = as_vector(through_entries.of(totals));
  // At a fixed whitened q, d loss = sum of (g m' + GV) times T^-1 dT, entry by entry. By the derivative of a Cholesky
  // factor, T^-1 dT is minus the upper triangle of T' dQ T, with half of its diagonal.
  const Matrix pull = out.gradient * point.mean.transpose() + product(out.curvature.dense(), point.covariance());
  for (const PlacedTerm& term : predictor.terms()) {
    const Index block = term.weights.size / term->copies();
    const Matrix unwhitening = prior.unwhitening.block(term.weights.first, term.weights.first, block, block);
    Matrix sum = Matrix::Zero(block, block);
    for (Index copy = 0; copy < term->copies(); ++copy)
      sum += pull.block(term.weights.first + copy * block, term.weights.first + copy * block, block, block);
    sum.diagonal() /= 2;
    sum.triangularView<Eigen::StrictlyLower>().setZero();
    for (Index k = 0; k < term.theta.size; ++k) {
      const Vector slopes = scales_slope(*term.term, term.theta.of(entries(point.theta)), k).of_penalties;
      out.theta_gradient[term.theta.first + k] -=
          congruence(unwhitening, dense_block(term->penalties(), slopes, block)).cwiseProduct(sum).sum();
    }
  }
}

Matrix DensePrior::unwhitened(const Matrix& columns, Op op) const {
  if (is_diagonal) return unwhitening.diagonal().asDiagonal() * columns;
  return op == Op::plain ? product(unwhitening, columns) : inner_product(unwhitening, columns);
}

std::optional<DensePrior> DensePrior::at(const AdditivePredictor& predictor, const Vector& theta) {
  DensePrior prior{Matrix::Zero(predictor.size(), predictor.size()), Matrix::Zero(predictor.size(), predictor.size())};
  for (const PlacedTerm& term : predictor.terms()) {
    const Index block = term.weights.size / term->copies();
    if (block == 0) continue;
    const auto lower =
        cholesky(dense_block(term->penalties(), term->scales(term.theta.of(entries(theta))).of_penalties, block));
    if (!lower) return std::nullopt;
    prior.is_diagonal = prior.is_diagonal && is_upper(*lower);
    const Matrix unwhitening = invert_lower(*lower).transpose();
    for (Index first = term.weights.first; first < term.weights.first + term.weights.size; first += block) {
      prior.lower.block(first, first, block, block) = *lower;
      prior.unwhitening.block(first, first, block, block) = unwhitening;
    }
  }
  return prior;
}

std::unique_ptr<LatentEvaluator> evaluate_dense(const AdditivePredictor& predictor, const Query& query,
                                                const Point& point, PredictorPart part) {
  std::optional<DensePrior> prior = DensePrior::at(predictor, point.theta);
  return prior ? std::make_unique<DenseEvaluator>(predictor, std::move(*prior), query, point, std::move(part))
               : nullptr;
}

}  // namespace lgm
