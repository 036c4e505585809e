#pragma once

#include "model/glm/prior.hpp"
#include "model/latent.hpp"
#include "model/panel_sums.hpp"

namespace lgm {

/// A GLM at one point; the work on each block is in glm_panel.cpp. The pass uses the weights of the standardised
/// features, and the root whitens the totals afterwards, so a categorical column costs only one entry per row. Unless
/// `full_curvature`, time is linear in the non-zeros and memory in the number of weights.
struct GlmEvaluator final : LatentEvaluator {
  /// Cross terms between a sparse weight and the dense weights are computed in SIMD vectors of this length.
  static constexpr Index kPack = 8;

  GlmEvaluator(const Design& of, const Prior& under, bool full_curvature, const Query& query, const Point& at);

  [[nodiscard]] Index sum_count() const override { return layout.size(); }
  [[nodiscard]] std::unique_ptr<Panel> make_panel() const override;
  /// Only the variances and the curvatures of the dense weights use single precision; the gradient stays in double.
  bool try_single(double resolution) override;
  void finish(ConstSpan totals, Evaluation& out) const override;

  [[nodiscard]] Index padded_width() const { return (design.dense + kPack - 1) / kPack * kPack; }

  const Design& design;
  const Prior& prior;
  Point point;
  bool is_full;
  bool wants_theta;
  Vector sds;
  // q over the standardised weights. A diagonal covariance is in `variances`. A full one is `cov_factor` times its
  // transpose, and is also formed as `covariance` if there are sparse weights.
  Vector mean;
  Vector variances;
  Matrix cov_factor;
  Matrix covariance;
  Matrix with_dense;        ///< The rows of `covariance` for the dense weights, padded to a multiple of kPack.
  Vector group_variances;   ///< The prior variance of each group of weights.
  double single_error = 0;  ///< The relative error of V from single precision, or 0 in double precision.
  Layout layout;
  Part gradient;
  Part curvature;
  Part mean_curvature;
  Part unseen_gradient;
};

}  // namespace lgm
