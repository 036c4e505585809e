#include "model/terms/whitening.hpp"

namespace lgm {
namespace {

bool are_on_diagonal(const std::vector<PenaltyEntry>& penalties) {
  return std::ranges::all_of(penalties, [](const PenaltyEntry& each) { return each.row == each.column; });
}

}  // namespace

std::optional<Whitening> Whitening::at(const LinearPredictor& predictor, const Vector& theta) {
  Whitening out;
  out.sds_.setOnes(predictor.size());
  for (const PlacedTerm& term : predictor.terms()) {
    const Prior& prior = term.prior;
    const std::vector<PenaltyEntry> penalties = prior.penalties();
    const Vector scales = prior.scales(term.theta.of(entries(theta))).of_penalties;
    if (are_on_diagonal(penalties)) {
      Vector diagonal = Vector::Zero(prior.block);
      for (const PenaltyEntry& each : penalties) diagonal[each.row] += scales[each.penalty] * each.value;
      out.sds_.segment(term.weights.first, term.weights.size) =
          diagonal.cwiseSqrt().cwiseInverse().replicate(prior.copies, 1);
      continue;
    }
    const std::optional<Matrix> lower = cholesky(dense_block(penalties, scales, prior.block));
    if (!lower) return std::nullopt;
    out.blocks_.push_back({term.weights, *lower, invert_lower(*lower)});
  }
  return out;
}

Whitening Whitening::of(const LinearPredictor& predictor, const Vector& theta) {
  std::optional<Whitening> found = at(predictor, theta);
  if (!found) throw std::runtime_error("the prior's precision matrix is not positive definite.");
  return std::move(*found);
}

bool Whitening::is_diagonal(const LinearPredictor& predictor) {
  return std::ranges::all_of(predictor.terms(),
                             [](const PlacedTerm& term) { return are_on_diagonal(term.prior.penalties()); });
}

void Whitening::multiply_copies(const Block& block, const Matrix& lower, Op op, Matrix& columns) {
  for (Index first = block.weights.first; first < block.weights.first + block.weights.size; first += lower.rows())
    multiply_triangular(Side::left, lower, Triangle::lower, op, columns.middleRows(first, lower.rows()));
}

Matrix Whitening::unwhitened(Matrix columns, Op op) const {
  columns.array().colwise() *= sds_.array();
  for (const Block& block : blocks_)
    multiply_copies(block, block.inverse, op == Op::plain ? Op::transposed : Op::plain, columns);
  return columns;
}

Matrix Whitening::whitened(Matrix columns) const {
  columns.array().colwise() /= sds_.array();
  for (const Block& block : blocks_) multiply_copies(block, block.lower, Op::transposed, columns);
  return columns;
}

Matrix Whitening::weight_factor(const Point& point) const {
  if (point.form == CovarianceForm::point) return Matrix::Zero(point.size(), 1);
  return unwhitened(blocks_.empty() ? point.cov_factor : point.in_form(CovarianceForm::full).cov_factor);
}

}  // namespace lgm
