#include "model/terms/dense_evaluator.hpp"

#include "model/terms/block_sums.hpp"

namespace lgm {
namespace {

template <class Real>
class DensePanel final : public Panel {
 public:
  explicit DensePanel(const DenseEvaluator& evaluator)
      : evaluator_(evaluator), panel_(evaluator.functions, evaluator.slots), by_weight_(evaluator.gradient.size, 1) {
    if (evaluator.by_slot.size() > 0) {
      covariance_ = PanelCovariance<Real>::of_slots(evaluator.by_slot, evaluator.slots, evaluator.functions);
    } else if (evaluator.factor.cols() > 1) {
      covariance_ = {.halves = {evaluator.factor.cast<Real>()}, .is_factor = true};
    } else {
      variances_ = evaluator.factor.cwiseAbs2();
    }
    if (evaluator.is_full && evaluator.curvature) squares_.emplace(evaluator.slots, evaluator.request.dense);
  }

  void forward(const Rows& rows, Marginals& out) override {
    const bool is_several = evaluator_.is_several;
    evaluator_.predictor.design(rows, entries(evaluator_.point.theta), evaluator_.request, design_);
    panel_.begin(design_);
    reset(out, is_several, rows.count(), evaluator_.functions.count);
    panel_.add_products(design_, evaluator_.mean.data(), means_of(out, is_several));
    if (variances_.size() == 0) panel_.add_covariances(covariance_, covariances_of(out, is_several));
    if (!evaluator_.is_full) squared_ = design_.squared();
    if (!evaluator_.is_full) panel_.add_products(squared_, variances_.data(), out.variance);
    for (Index k = 0; k < evaluator_.functions.count; ++k) add_unweighted(out, is_several, k, design_, k);
  }

  void backward(const RowSlopes& slopes, Sums sums) override {
    const VectorSlopes& several = slopes.several;
    const bool is_several = evaluator_.is_several;
    add_by_weight(design_, is_several ? ConstMatrixRef(several.slopes) : ConstMatrixRef(slopes.slope),
                  evaluator_.gradient.of(sums));
    add_curvature(is_several ? ConstMatrixRef(several.lambdas) : ConstMatrixRef(slopes.lambda),
                  evaluator_.curvature.of(sums));
    if (evaluator_.mean_curvature)
      add_curvature(is_several ? ConstMatrixRef(several.curvatures_in_mean()) : ConstMatrixRef(slopes.curvature),
                    evaluator_.mean_curvature.of(sums));
  }

 private:
  [[gnu::flatten]] void add_by_weight(const Design& design, const ConstMatrixRef& slopes, Sums sums) {
    panel_.add_transposed(design, slopes, [&](Index weight) -> double& { return *by_weight_[weight]; });
    by_weight_.flush([&](Index weight, Index /*place*/, double sum) { sums[weight].add(sum); });
  }

  void add_curvature(const ConstMatrixRef& lambdas, Sums sums) {
    squares_ ? squares_->add_curvature(panel_, lambdas, sums) : add_by_weight(squared_, lambdas, sums);
  }

  const DenseEvaluator& evaluator_;
  DesignPanel<Real> panel_;
  PanelCovariance<Real> covariance_;
  Vector variances_;  ///< Those of a diagonal V, in place of `covariance_`.
  Design design_;
  Design squared_;
  Scatter by_weight_;
  std::optional<BlockSums> squares_;
};

}  // namespace

DenseEvaluator::DenseEvaluator(const LinearPredictor& of, Whitening under, bool several, bool full_curvature,
                               const Query& query, const Point& at, PredictorPart part)
    : predictor(of),
      whitening(std::move(under)),
      point(at),
      is_several(several),
      is_full(full_curvature),
      wants_theta(query.wants_theta_gradient()),
      // Rows of equal length make the branches of a pass predictable.
      request{of.dense_columns(false), 0, std::move(part)},
      functions(of.weight_functions(request.dense)),
      slots(of.size()),
      mean(of.with_prior_mean(whitening.unwhitened(at.mean))),
      factor(whitening.weight_factor(is_full && at.form == CovarianceForm::diagonal ? at.in_form(CovarianceForm::full)
                                                                                    : at)) {
  const Index size = predictor.size();
  // A matrix product is about four times as fast as picking out entries.
  const bool sums_pairs =
      predictor.repeats_terms() && !predictor.has_gp() && !request.part.only && size <= 2 * predictor.width();
  for (Index k = 0; sums_pairs && k < functions.count; ++k) {
    for (Index j = 0; j < size; ++j) {
      if (functions.count == 1 || functions.of_weight[j] == k) by_function.push_back(j);
    }
  }
  if (is_full && point.form != CovarianceForm::point) {
    if (sums_pairs) {
      by_pairs = arranged_by_pairs(outer_square(Matrix(factor(by_function, Eigen::indexing::all))), functions.count);
    } else if (request.dense < size || functions.count > 1 || size == 1) {
      const Matrix covariance = outer_square(factor);
      by_slot.setZero(slots.count());
      for (Index j = 0; j < size; ++j) by_slot.segment(slots.row_start(j), j + 1) = covariance.col(j).head(j + 1);
    }
  }
  const Index packed = sums_pairs ? triangle_size(size / functions.count) * triangle_size(functions.count)
                                  : (is_full ? slots.count() : size);
  gradient = layout.add(query.wants_q_gradient(), size);
  curvature = layout.add(query.wants_q_gradient(), packed);
  mean_curvature = layout.add(query.with_mean_curvature, packed);
}

std::unique_ptr<Panel> DenseEvaluator::make_panel() const {
  if (!by_function.empty()) return make_softmax_panel(*this);
  if (single_error > 0) return std::make_unique<DensePanel<float>>(*this);
  return std::make_unique<DensePanel<double>>(*this);
}

/// Rounding the curvature changes V by about epsilon times the largest variance inflation, V_jj (V^-1)_jj.
bool DenseEvaluator::try_single(double /*resolution*/) {
  constexpr double kMostError = 1e-4;
  if (!is_full || point.form == CovarianceForm::point || is_several) return false;
  const Eigen::ArrayXd variances = factor.rowwise().squaredNorm();
  const double inflation = (variances * invert(factor).colwise().squaredNorm().transpose().array()).maxCoeff();
  const double error = std::numeric_limits<float>::epsilon() * inflation;
  const bool is_in_range = (variances > 1e-20 && variances < 1e20).all();  // Unstandardised columns may be of any size.
  single_error = error < kMostError && is_in_range ? error : 0;
  return single_error > 0;
}

void DenseEvaluator::finish(ConstSpan totals, Evaluation& out) const {
  const Index size = predictor.size();
  const auto whiten = [&](ConstSpan packed) {
    if (!is_full) return Curvature::from_diagonal(whitening.unwhitened(whitening.unwhitened(as_vector(packed))));
    Matrix sum(size, size);
    if (by_function.empty()) sum = slots.unpacked(packed, request.dense);
    if (!by_function.empty()) sum(by_function, by_function) = arranged_by_weights(packed, size, functions.count);
    return Curvature::from_dense(
        whitening.unwhitened(whitening.unwhitened(std::move(sum), Op::transposed).transpose(), Op::transposed));
  };
  Vector by_weight = as_vector(gradient.of(totals));
  if (!by_function.empty()) by_weight(by_function) = as_vector(gradient.of(totals));
  out.rounding = single_error * static_cast<double>(size);
  out.gradient = whitening.unwhitened(by_weight, Op::transposed);
  out.curvature = whiten(curvature.of(totals));
  if (mean_curvature) out.mean_curvature = whiten(mean_curvature.of(totals));
  if (!wants_theta) return;

  // Profile learns theta, unless q is diagonal and too wide for that. Then Q is diagonal too, and at a fixed whitened q
  // d loss / d log Q_jj = -(m_j g_j + V_jj G_jj) / 2.
  if (is_full) throw std::logic_error("a full q has its gradient in theta from Profile");
  const Vector pulls = point.mean.cwiseProduct(out.gradient) + point.variances().cwiseProduct(out.curvature.diagonal());
  const Matrix roots = whitening.unwhitened(Vector::Ones(size)).transpose();
  out.theta_gradient.setZero(point.theta.size());
  for (const PlacedTerm& term : predictor.terms()) {
    for (Index k = 0; k < term.theta.size; ++k) {
      const Vector slopes = term.prior.slope(term.theta.of(entries(point.theta)), k).of_penalties;
      for (const PenaltyEntry& each : term.prior.penalties()) {
        for (Index j = term.weights.first + each.row; j < term.weights.first + term.weights.size; j += term.prior.block)
          out.theta_gradient[term.theta.first + k] -=
              slopes[each.penalty] * each.value * square(roots(0, j)) * pulls[j] / 2;
      }
    }
  }
}

}  // namespace lgm
