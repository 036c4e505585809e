#include "effects/topic_effects.hpp"

#include <map>
#include "core/error.hpp"
#include "core/linalg.hpp"
#include "core/random.hpp"
#include "core/simd.hpp"
#include "effects/reference_grid.hpp"
#include "loss/points.hpp"
#include "loss/special.hpp"

namespace lgm {
namespace {

/// A document's words tell only a share of its logits' variance, the reliability, which is 1 - V / Sigma. In directions
/// that make both of those diagonal, the coefficients have the precision reliability X'X + Q (Louis, 1982), where V is
/// taken to be its mean over the documents.
class PriorUncertainty {
 public:
  PriorUncertainty(const TopicModel& model, const Matrix& penalty) : documents_(model.prevalence.gram(0, 0)) {
    constexpr double kLeastReliability = 0.02;
    const Prevalence& prevalence = model.prevalence;
    const Matrix lower = model.prior().cov_factor;
    const Spectrum unknown =
        symmetric_spectrum(congruence(transposed(invert_lower(lower)), prevalence.mean_covariance));
    directions_ = product(lower, unknown.vectors);
    reliabilities_ = (1 - unknown.values.array()).max(kLeastReliability);
    const Matrix whitening = transposed(invert_lower(cholesky(prevalence.gram + penalty).value()));
    const Spectrum of_data = symmetric_spectrum(congruence(whitening, prevalence.gram));
    basis_ = product(whitening, of_data.vectors);
    sds_ = (1 - (of_data.values * (1 - reliabilities_.array()).matrix().transpose()).array()).rsqrt();
  }

  [[nodiscard]] Matrix shift_of_coefficients(Index draw) const {
    return outer_product(product(basis_, sds_.cwiseProduct(signs(sds_.rows(), sds_.cols(), 2 * draw))), directions_);
  }

  /// A root of Sigma. In those directions, each of its entries has the variance of a sample's, over their
  /// reliabilities.
  [[nodiscard]] Matrix root(Index draw) const {
    const Index size = directions_.rows();
    const Matrix noise = signs(size, size, 2 * draw + 1);
    const Vector scale = (reliabilities_.array() * std::sqrt(8 * documents_)).rsqrt().min(0.5);
    return directions_ + product(directions_, scale.asDiagonal() * (noise + noise.transpose()) * scale.asDiagonal());
  }

 private:
  /// Random signs have a normal's first two moments, which is all that an sd needs.
  static Matrix signs(Index rows, Index columns, Index stream) {
    const std::uint64_t key = Random(0, Purpose::weight_draws).bits(stream);
    return Matrix::NullaryExpr(rows, columns,
                               [&](Index i, Index j) { return split_mix(key + i + j * rows) >> 63 == 0 ? 1.0 : -1.0; });
  }

  double documents_;
  Matrix directions_;
  Vector reliabilities_;
  Matrix basis_;
  Matrix sds_;
};

/// exp(w, 0) for each row, up to a factor.
Matrix exponentials_of(const Matrix& logits) {
  Matrix all = Matrix::Zero(logits.rows(), logits.cols() + 1);
  all.leftCols(logits.cols()) = logits;
  all = (all.colwise() - Vector(all.rowwise().maxCoeff())).cwiseMax(-300);
  simd::exp(entries(all));
  return all;
}

}  // namespace

TopicEffects::TopicEffects(const Spec& spec, const Schema& schema, const TopicModel& model, const Record& terms,
                           EffectScale scale, double level)
    : schema_(schema),
      model_(model),
      terms_(spec, schema, terms),
      scale_(scale),
      reach_(normal_quantile((1 + level) / 2)) {
  if (model.prevalence.coefficients.size() == 0)
    refuse("the run has not reached the stage that learns the covariates' effects. Resume it.");
}

Matrix TopicEffects::outputs(const Matrix& design, Index cells, const Matrix& coefficients,
                             const Matrix& deviations) const {
  const Matrix means = inner_product(design, coefficients);
  Matrix by_row = Matrix::Zero(means.rows(), model_.size());
  if (scale_ == EffectScale::link) {
    by_row.leftCols(means.cols()) = means;
    by_row.colwise() -= Vector(by_row.rowwise().mean());
  } else {
    // exp(m + e) is a product, so the mean of the softmax over the points is two matrix products.
    const Matrix of_means = exponentials_of(means);
    const Matrix of_points = exponentials_of(deviations);
    constexpr Index kRowsAtATime = 256;
    for (Index first = 0; first < means.rows(); first += kRowsAtATime) {
      const auto some = of_means.middleRows(first, std::min(kRowsAtATime, means.rows() - first));
      by_row.middleRows(first, some.rows()) =
          some.cwiseProduct(product(outer_product(some, of_points).cwiseInverse(), of_points)) /
          static_cast<double>(deviations.rows());
    }
  }
  return by_row.reshaped(means.rows() / cells, cells * model_.size()).colwise().mean().reshaped(cells, model_.size());
}

Estimates TopicEffects::estimates(const std::vector<Index>& varied, const Matrix& cells,
                                  const std::function<Matrix(Matrix)>& combine) const {
  constexpr Index kMostReferenceRows = 64;
  constexpr Index kDraws = 500;
  const Matrix design = terms_.design(Rows(ReferenceGrid(schema_, varied, kMostReferenceRows).rows_at(cells)));
  const Matrix& coefficients = model_.prevalence.coefficients;
  const Matrix many = outer_product(normal_points(4096, model_.logits(), 0), model_.prior().cov_factor);
  Estimates out{.estimate = combine(outputs(design, cells.rows(), coefficients, many))};
  const PriorUncertainty uncertainty(model_, terms_.precision(model_.prevalence.theta));
  const Matrix few = normal_points(256, model_.logits(), 0);
  Matrix sums = 0 * out.estimate;
  Matrix squares = sums;
  for (Index draw = 0; draw < kDraws; ++draw) {
    const Matrix gap = combine(outputs(design, cells.rows(), coefficients + uncertainty.shift_of_coefficients(draw),
                                       outer_product(few, uncertainty.root(draw)))) -
                       out.estimate;
    sums += gap;
    squares += gap.cwiseAbs2();
  }
  out.sd = ((squares - sums.cwiseAbs2() / kDraws) / (kDraws - 1)).cwiseMax(0).cwiseSqrt();
  out.lower = out.estimate - reach_ * out.sd;
  out.upper = out.estimate + reach_ * out.sd;
  for (Index k = 0; k < model_.size(); ++k) out.outputs.push_back(fmt::format("topic{}", k + 1));
  return out;
}

Estimates TopicEffects::at(const std::vector<Index>& varied, const Matrix& cells) const {
  Estimates out = estimates(varied, cells, std::identity());
  if (scale_ == EffectScale::link) return out;
  // A share's limits are even on the scale of its own logit.
  const Eigen::ArrayXXd p = out.estimate;
  const Eigen::ArrayXXd odds_ratio = (reach_ * out.sd.array() / (p * (1 - p)).max(1e-300)).min(300).exp();
  out.lower = p / (p + (1 - p) * odds_ratio);
  out.upper = p / (p + (1 - p) / odds_ratio);
  return out;
}

Estimates TopicEffects::differences(const std::vector<Index>& varied, const Matrix& first, const Matrix& second) const {
  // Each cell is in many pairs, and is computed once.
  std::map<std::vector<double>, Index> numbers;
  std::array<std::vector<Index>, 2> sides;
  Matrix distinct(2 * first.rows(), first.cols());
  for (Index i = 0; i < distinct.rows(); ++i) {
    const Vector cell = (i % 2 == 0 ? first : second).row(i / 2);
    const Index number = numbers.try_emplace({cell.begin(), cell.end()}, std::ssize(numbers)).first->second;
    distinct.row(number) = cell;
    sides.at(i % 2).push_back(number);
  }
  return estimates(varied, distinct.topRows(std::ssize(numbers)), [&](const Matrix& found) -> Matrix {
    return found(sides[0], Eigen::indexing::all) - found(sides[1], Eigen::indexing::all);
  });
}

}  // namespace lgm
