#pragma once

#include "model/latent.hpp"
#include "model/terms/design_panel.hpp"
#include "model/terms/whitening.hpp"

namespace lgm {

/// A GLM at one dense q. A pass works on the weights themselves, so a factor costs one entry a row, and the root
/// whitens the totals. Unless `is_full`, time is linear in the non-zeros and memory in the weights.
struct DenseEvaluator final : LatentEvaluator {
  DenseEvaluator(const LinearPredictor& of, Whitening under, bool several, bool full_curvature, const Query& query,
                 const Point& at, PredictorPart part);

  [[nodiscard]] Index sum_count() const override { return layout.size(); }
  [[nodiscard]] std::unique_ptr<Panel> make_panel() const override;
  /// Only the variances and the curvatures of the dense columns use single precision. The gradient stays in double.
  bool try_single(double resolution) override;
  void finish(ConstSpan totals, Evaluation& out) const override;

  const LinearPredictor& predictor;
  Whitening whitening;
  Point point;
  bool is_several;
  bool is_full;
  bool wants_theta;
  DesignRequest request;
  WeightFunctions functions;
  PairSlots slots;
  // q over the weights themselves.
  Vector mean;
  Matrix factor;            ///< As Whitening::weight_factor gives it.
  Vector by_slot;           ///< V, unless the factor serves.
  double single_error = 0;  ///< The relative error of V from single precision, or 0 in double precision.
  /// Where a softmax repeats the same nearly dense columns, this lists the weights function by function. A matrix over
  /// the weights then has a row for each pair of columns, and a column for each pair of functions.
  std::vector<Index> by_function;
  Matrix by_pairs;  ///< V in that form. A point estimate has none.
  Layout layout;
  Part gradient;
  Part curvature;
  Part mean_curvature;
};

// These are in softmax_panel.cpp. Their matrices are over the weights in the order of `by_function`.
std::unique_ptr<Panel> make_softmax_panel(const DenseEvaluator& evaluator);
/// A pair of different columns has the sum of its two entries, as a quadratic form needs.
Matrix arranged_by_pairs(const Matrix& covariance, Index functions);
Matrix arranged_by_weights(ConstSpan by_pairs, Index size, Index functions);

}  // namespace lgm
