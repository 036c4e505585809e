#pragma once

#include "model/additive/evaluators.hpp"

namespace lgm {

/// An additive predictor at one dense q.
struct DenseEvaluator final : LatentEvaluator {
  DenseEvaluator(const AdditivePredictor& of, DensePrior under, const Query& query, const Point& at,
                 PredictorPart wanted);

  [[nodiscard]] Index sum_count() const override { return layout.size(); }
  [[nodiscard]] std::unique_ptr<Panel> make_panel() const override;
  bool try_single(double /*resolution*/) override { return false; }
  void finish(ConstSpan totals, Evaluation& out) const override;

  const AdditivePredictor& predictor;
  DensePrior prior;
  Point point;
  PredictorPart part;
  Vector mean;
  Matrix covariance;
  /// Where the functions repeat the same nearly dense columns, a matrix over the weights has a row for each pair of
  /// columns, and a column for each pair of functions.
  bool sums_pairs = false;
  Matrix by_pairs;  ///< The covariance in that form. A point estimate has none.
  Layout layout;
  Part gradient;
  Part curvature;
  Part mean_curvature;
  Part through_entries;  ///< Theta's gradient through the rows of A, which only a GP has.
};

// These are in several_panel.cpp.
std::unique_ptr<Panel> make_several_panel(const DenseEvaluator& evaluator);
/// A pair of different columns has the sum of its two entries, as a quadratic form needs.
Matrix arranged_by_pairs(const Matrix& covariance, Index functions);
Matrix arranged_by_weights(ConstSpan by_pairs, Index size, Index functions);

}  // namespace lgm
