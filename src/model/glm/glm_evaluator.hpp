#pragma once

#include "model/glm/prior.hpp"
#include "model/latent.hpp"
#include "model/panel_sums.hpp"

namespace lgm {

/// The pass works on the standardised weights and the root whitens its sums, so a categorical column costs one
/// entry a row. Unless `full_curvature`, time is linear in the non-zeros and memory in the number of weights.
struct GlmEvaluator final : LatentEvaluator {
  /// The dense weights of a row meet a sparse one in whole vectors of this length.
  static constexpr Index kPack = 8;

  GlmEvaluator(const Design& of, const Prior& under, bool full_curvature, const Query& query, const Point& at);

  [[nodiscard]] Index sum_count() const override { return layout.size(); }
  [[nodiscard]] std::unique_ptr<Panel> make_panel() const override;
  /// Only the variances and the curvatures of the dense weights, so the gradient keeps all its digits.
  bool try_single(double resolution) override;
  void finish(ConstSpan totals, Evaluation& out) const override;

  [[nodiscard]] Index padded_width() const { return (design.dense + kPack - 1) / kPack * kPack; }

  const Design& design;
  const Prior& prior;
  Point point;
  bool is_full;
  bool wants_theta;
  Vector sds;
  // q over the standardised weights. Its spread is `variances`, or else `root` and, with sparse weights, `covariance`.
  Vector mean;
  Vector variances;
  Matrix cov_factor;
  Matrix covariance;
  Matrix with_dense;        ///< Its rows for the dense weights, padded.
  Vector group_variances;   ///< Of the prior.
  double single_error = 0;  ///< Relative, in V. 0 in double.
  Layout layout;
  Part gradient;
  Part curvature;
  Part mean_curvature;
  Part unseen_gradient;
};

}  // namespace lgm
